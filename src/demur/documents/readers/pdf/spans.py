"""A page's text with its places, as pdfium gives it."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile
from typing import Any

import pypdfium2.raw as pdfium

from demur.documents.readers import formulae, raised, symbols
from demur.documents.readers.markdown import GAP, PICTURE
from demur.documents.readers.pdf.drawn import BLANK, ROOTS, Box, Drawn

# pdfium gives a hyphen at the end of a line as \x02, with no line break after it.
_WORD = re.compile(r"(?:[^\s\x02\ufffe]|[\x0b\x0c\x1c-\x1f])++[\x02\ufffe]?")
# TeX draws an accent before its letter.
_SPACING_ACCENT = re.compile("([¨˜ˆˇ]|´(?=[aeiou]))([aeiouncszAEIOUNCSZ])")
_ACCENTS = dict(zip("¨´˜ˆˇ", "\u0308\u0301\u0303\u0302\u030c", strict=True))
# TeX's bitmap fonts name no letters, and have their ligatures and dashes at these codes.
_TEX_CODES = str.maketrans("\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f\x10\x11\x15\x16", "ﬀﬁﬃﬄﬀﬁﬂﬃﬄ“”–—")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufefc]")
_FOOTNOTE = re.compile(r"\[?(\d\d?)[\].)]? ?(?:[A-Z]|$)")
_BOLD = re.compile(r"(?i)bold|black|heavy|demi|-medi(?!um)|cmbx|cmb10|sfbx|sfsx")
_FIXED_WIDTH = re.compile(r"(?i)mono(?!type)|monl|courier|consol|menlo|cm\w{0,2}tt|sftt")
# In ems, as all distances between spans are. A wider space may part two columns.
_COLUMN_GAP = 0.9
# As a share of the page's height. TeX's margins are this wide.
_MARGIN = 0.18


@dataclass(slots=True)
class Span:
    """Words that run on in one line. Places are in points, and the baseline `y` grows down."""

    text: str
    left: float
    right: float
    y: float
    size: float
    is_bold: bool
    is_fixed_width: bool
    # Near the top or the bottom of the page.
    is_in_margin: bool
    # The quarter turns by which it is rotated. It is placed as if it were not.
    turn: int

    def is_level_with(self, other: "Span") -> bool:
        return self.turn == other.turn and abs(self.y - other.y) < 0.55 * max(self.size, other.size)


def merged(spans: Sequence[Span], between: str = " ") -> Span:
    lettered = [span for span in spans if any(map(str.isalpha, span.text))] or spans
    return replace(
        max(spans, key=lambda span: len(span.text)),
        text=between.join(span.text for span in spans).strip(),
        left=min(span.left for span in spans),
        right=max(span.right for span in spans),
        is_bold=all(span.is_bold for span in lettered),
        is_fixed_width=all(span.is_fixed_width for span in lettered),
    )


def page_spans(text_page: Any, drawn: Drawn) -> list[Span]:
    """In the order in which they were drawn, which is nearly always the order of reading."""
    words, runs = _in_order(_words(text_page, drawn), drawn), list[list[Span]]()
    rules = [one for one in drawn.lines if one.right - one.left < 2 and one.top - one.bottom > 6]
    # Text that runs another way than the page's, such as a chart's labels, comes last.
    counts = Counter(word.turn for word in words)
    for word in sorted(words, key=lambda one: -counts[one.turn]):
        # The lower half of a fraction is level only with what came before the upper.
        near = (one for run in runs[-1:] for one in run[-2:] if one.is_level_with(word))
        if not any(_gap(one, word) < _COLUMN_GAP * word.size for one in near) or any(
            runs[-1][-1].right < rule.left < word.left and rule.bottom < -word.y < rule.top
            for rule in rules
        ):
            runs.append([])
        runs[-1].append(word)
    spans = list(map(_run_together, runs))
    notes = (one for one in spans if one.size < spans[0].size or not one.text[:1].isdigit())
    numbers = {found[1] for one in notes if (found := _FOOTNOTE.match(raised.levelled(one.text)))}
    return [replace(one, text=raised.levelled(one.text, numbers).strip() or GAP) for one in spans]


def _in_order(drawn_words: Iterable[Span], drawn: Drawn) -> list[Span]:
    """LibreOffice draws the signs that a line's font lacks after the rest of that line."""
    given, words = list(drawn_words), list[Span]()
    # An inner bar is shorter than the one around it.
    for line in sorted(drawn.lines, key=lambda one: one.right - one.left):
        if not _join_root(line, given):
            _join_fraction(line, given)
    for word in given:
        at = len(words)
        while at and _is_before(word, words[at - 1]):
            at -= 1
        words.insert(at, word)
        for one, following in pairwise(words[max(at - 1, 0) : at + 2] * (words[-1] is not word)):
            if one.is_level_with(following) and _gap(one, following) < 0.1 * one.size:
                following.text = following.text.lstrip()
    for box, text in drawn.marks.items():
        _place_mark(box, text, words)
    return words


def _is_before(word: Span, other: Span) -> bool:
    is_left = word.right < other.left + 0.1 * word.size and abs(word.y - other.y) < 0.1 * word.size
    return is_left and not _RIGHT_TO_LEFT.search(word.text + other.text)


def _join_root(bar: Box, words: list[Span]) -> bool:
    """If it starts at a root's sign, and just covers the words that follow."""
    y = -(bar.top + bar.bottom) / 2
    for at, sign in enumerate(words):
        if sign.text.strip() in ROOTS and abs(sign.right - bar.left) < 1:
            ahead = words[at + 1 :]
            under = list(takewhile(lambda one: one.y > y and one.right < bar.right + 1, ahead))
            if under and abs(sign.y - y) < 2 * sign.size and bar.right - under[-1].right < 2:
                inside = _run_together(under)
                root = replace(inside, text=f" √{formulae.grouped(inside.text)} ", left=sign.left)
                words[at : at + 1 + len(under)] = [root]
                return True
    return False


def _join_fraction(bar: Box, words: list[Span]) -> None:
    """If words are centred over and under it, and it is just as wide. An underline lies closer."""
    y, width = -(bar.top + bar.bottom) / 2, bar.right - bar.left
    left, right = bar.left - 1, bar.right + 1
    held = [at for at, one in enumerate(words) if left < one.left < one.right < right]
    # A subscript may lie as far off as the word before it.
    reach = {at: 1.4 * max(words[at].size, words[at - 1].size) for at in held}
    held = [at for at in held if abs(words[at].y - y) < reach[at]]
    parts = [list(part) for _, part in groupby((words[at] for at in held), lambda one: one.y > y)]
    if len(parts) != 2 or held[-1] - held[0] >= len(held):
        return
    over, under = map(merged, parts)
    is_centred = abs(over.left + over.right - under.left - under.right) < 0.3 * over.size
    is_tight = width - 0.6 * over.size < max(one.right - one.left for one in (over, under)) < 120
    beside = words[max(held[0] - 1, 0) : held[0]] + words[held[-1] + 1 : held[-1] + 2]
    line = next((one for one in beside if 0 < one.y - y < 0.5 * one.size), over)
    if is_centred and is_tight and (y - over.y > 0.18 * over.size or over.size < 0.9 * line.size):
        text = "/".join(formulae.grouped(_run_together(part).text) for part in parts)
        fraction = replace(line, text=f" {text} ", left=bar.left, right=bar.right)
        words[held[0] : held[-1] + 1] = [fraction]


def _place_mark(box: Box, text: str, words: list[Span]) -> None:
    """Among the words of its line. A field's value may instead follow the line above it."""
    if line := [one for one in words if box.bottom < one.size / 3 - one.y < box.top]:
        near = min(line, key=lambda one: _gap(one, box))
        # A shape behind words only shades them, but a box may hold a typed cross.
        is_behind = box.left < (near.left + near.right) / 2 < box.right
        if not is_behind or (text in symbols.BOXES and near.text.strip() in "xX✓✔✗"):
            mark = replace(near, text=f" {text} ", left=box.left, right=box.right)
            words.insert(words.index(near) + (near.left < box.left), mark)
    elif words and text not in (BLANK, PICTURE.strip(), "", *symbols.BOXES):
        near = min(reversed(words), key=lambda one: (abs(one.y + box.top), _gap(one, box) > 0))
        value = replace(near, text=text, left=box.left, right=box.right, y=near.size - box.top)
        words.insert(words.index(near) + 1, replace(value, is_bold=False))


def _run_together(run: list[Span]) -> Span:
    """A power, a footnote's number or the cents in small type must not become more digits."""
    base = max(run[:3], key=lambda word: word.size)
    for before, word in pairwise([base, *run]):
        if before.size != word.size and _gap(before, word) < 0.1 * base.size:
            word.text = word.text.lstrip()  # pdfium takes a step up or down for a new line
        rise, is_small = (base.y - word.y) / base.size, 0.45 < word.size / base.size < 0.9
        if abs(rise) > 0.05 and (is_small or (abs(rise) > 0.2 and word.text[0] != " ")):
            word.text = raised.shifted(word.text, rise > 0)
        else:
            is_apart = is_small and word.text[0].isdigit() and base.text[-1].isdigit()
            word.text, base = " " * is_apart + word.text, word
    return merged(run, "")


def _upright(x: float, y: float, turn: int) -> complex:
    return complex(x, -y) * 1j**turn


def _gap(one: Span, other: Span | Box) -> float:
    return max(other.left - one.right, one.left - other.right)


def _words(page: Any, drawn: Drawn) -> Iterator[Span]:
    matrix, x, y = pdfium.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    for word, piece, first, last in _pieces(page):
        pdfium.FPDFText_GetMatrix(page, first, matrix)
        quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        if not abs(quarters - round(quarters)) < 0.2:
            continue  # a watermark
        turn = round(quarters) % 4
        ends = page.get_charbox(first, loose=True), page.get_charbox(last, loose=True)
        box = Box(*map(min, *(one[:2] for one in ends)), *map(max, *(one[2:] for one in ends)))
        corners = _upright(box.left, box.top, turn), _upright(box.right, box.bottom, turn)
        size = abs(pdfium.FPDFText_GetFontSize(page, first)) * math.hypot(matrix.c, matrix.d)
        if size < 2:  # bitmap fonts keep their size to themselves
            size = max(abs((corners[0] - corners[1]).imag), 2)
        pdfium.FPDFText_GetCharOrigin(page, first, x, y)
        word = _spelled_out(word, font := _font(page, first))
        if word := drawn.as_seen(word, piece, box, math.inf if turn else y.value, size):
            style = bool(_BOLD.search(font)), bool(_FIXED_WIDTH.search(font))
            left, right = sorted(corner.real for corner in corners)
            line = _upright(x.value, y.value, turn).imag
            top, bottom = (_upright(*at, turn).imag for at in (drawn.crop[:2], drawn.crop[2:]))
            is_in_margin = not _MARGIN <= (line - top) / (bottom - top) <= 1 - _MARGIN
            yield Span(word, left, right, line, round(size, 1), *style, is_in_margin, turn)


def _font(page: Any, at: int) -> str:
    pdfium.FPDFText_GetFontInfo(page, at, name := ctypes.create_string_buffer(128), 128, None)
    return name.value.decode(errors="replace").rpartition("+")[2]


def _letter(page: Any, at: int) -> str:
    letter = chr(min(pdfium.FPDFText_GetUnicode(page, at), 0x10FFFF))
    if letter == " " or not pdfium.FPDFText_HasUnicodeMapError(page, at):
        return letter
    # pdfium gives an unnamed shape's own code, which is right only in a bitmap font.
    return GAP if _font(page, at) else letter.translate(_TEX_CODES)


def _pieces(page: Any) -> Iterator[tuple[str, bytes, int, int]]:
    """Each word after a space, cut where its text object ends, with its first and last places."""
    text = "".join(_letter(page, at) for at in range(page.count_chars()))
    for found in _WORD.finditer(text):
        places = range(*found.span())
        for piece, run in groupby(
            places, lambda at: bytes(pdfium.FPDFText_GetTextObject(page, at))
        ):
            first, last = (held := list(run))[0], held[-1]
            yield " " * (first == found.start()) + text[first : last + 1], piece, first, last


def _spelled_out(word: str, font: str) -> str:
    # pdfium has already turned most of Symbol's codes into their signs.
    word = symbols.in_font(word, font, "A-Za-z" if "Symbol" in font else " -\xff")
    if not word.isascii():
        word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        word = re.sub("[\ufb00-\ufb06]", lambda one: unicodedata.normalize("NFKC", one[0]), word)
        word = _SPACING_ACCENT.sub(lambda one: one[2] + _ACCENTS[one[1]], word)
        word = unicodedata.normalize("NFC", word)
    # A soft hyphen that was drawn is one that is seen.
    return re.sub("[\x0b\x0c\x1c-\x1f]", GAP, re.sub("[\x02\ufffe\xad]", "-", word))
