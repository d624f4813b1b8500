"""A page's text with its places, as pdfium gives it."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as pdfium

from demur.documents.readers.markdown import superscript

# pdfium gives a hyphen at the end of a line as \x02, with no line break after it.
_WORD = re.compile(r"[^\s\x02\ufffe]++[\x02\ufffe]?")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# TeX draws an accent before its letter.
_SPACING_ACCENT = re.compile("([¨˜ˆˇ]|´(?=[aeiou]))([aeiouncszAEIOUNCSZ])")
_ACCENTS = dict(zip("¨´˜ˆˇ", "\u0308\u0301\u0303\u0302\u030c", strict=True))
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi(?!um)|cmbx|cmb10|sfbx|sfsx")
_FIXED_WIDTH = re.compile(rb"(?i)mono(?!type)|monl|courier|consol|menlo|cm\w{0,2}tt|sftt")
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
    is_in_margin: bool = False

    def is_level_with(self, other: "Span") -> bool:
        return abs(self.y - other.y) < 0.55 * max(self.size, other.size)


def merged(spans: Sequence[Span]) -> Span:
    main = max(spans, key=lambda span: len(span.text))
    lettered = [span for span in spans if any(map(str.isalpha, span.text))] or spans
    return Span(
        re.sub(r" (?=\^[-−–]?\d)", "", " ".join(span.text for span in spans)),
        min(span.left for span in spans),
        max(span.right for span in spans),
        main.y,
        main.size,
        all(span.is_bold for span in lettered),
        all(span.is_fixed_width for span in lettered),
    )


def page_spans(text_page: Any, count: int, page_box: Sequence[float]) -> list[Span]:
    """In the order in which they were drawn, which is nearly always the order of reading."""
    by_turn: dict[int, list[list[Span]]] = {}
    for turn, word in _words(text_page, count):
        runs = by_turn.setdefault(turn, [])
        last = runs[-1][-1] if runs else None
        if last and last.is_level_with(word) and _gap(last, word) < _COLUMN_GAP * word.size:
            if last.y - word.y > last.size / 5 and word.size < last.size:
                word.text = superscript(word.text)
            runs[-1].append(word)
        else:
            runs.append([word])
    # Text that runs another way than the page's, such as a chart's labels, comes last.
    spans = []
    for turn in sorted(by_turn, key=lambda turn: -sum(map(len, by_turn[turn]))):
        top, bottom = (_upright(page_box[at], page_box[at + 1], turn).imag for at in (0, 2))
        for span in map(merged, by_turn[turn]):
            span.is_in_margin = not _MARGIN <= (span.y - top) / (bottom - top) <= 1 - _MARGIN
            spans.append(span)
    return spans


def _upright(x: float, y: float, turn: int) -> complex:
    return complex(x, -y) * 1j**turn


def _gap(one: Span, other: Span) -> float:
    return max(other.left - one.right, one.left - other.right)


def _words(page: Any, count: int) -> Iterator[tuple[int, Span]]:
    """Each with the quarter turns by which it is rotated, and placed as if it were not."""
    text = "".join(
        [chr(min(pdfium.FPDFText_GetUnicode(page, at), 0x10FFFF)) for at in range(count)]
    )
    matrix, box, font = pdfium.FS_MATRIX(), pdfium.FS_RECTF(), ctypes.create_string_buffer(128)
    x, y = ctypes.c_double(), ctypes.c_double()

    def baseline(at: int) -> float:
        pdfium.FPDFText_GetCharOrigin(page, at, x, y)
        return _upright(x.value, y.value, turn).imag

    for found in _WORD.finditer(text):
        word, first, last = found[0], found.start(), found.end() - 1
        pdfium.FPDFText_GetMatrix(page, first, matrix)
        quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        if not abs(quarters - round(quarters)) < 0.2:
            continue  # a watermark
        turn = round(quarters) % 4
        corners: list[complex] = []
        for at in (first, last):
            pdfium.FPDFText_GetLooseCharBox(page, at, box)
            corners += [_upright(box.left, box.top, turn), _upright(box.right, box.bottom, turn)]
        size = abs(pdfium.FPDFText_GetFontSize(page, first)) * math.hypot(matrix.c, matrix.d)
        if size < 2:  # bitmap fonts keep their size to themselves
            size = max(abs((corners[0] - corners[1]).imag), 2)
        line = baseline(first)
        # A power or a footnote's number must not become one more digit.
        if not word.isalpha():
            digits = (one.start() for one in re.finditer(r"[-−]?\d", word) if one.start())
            raised = next((at for at in digits if line - baseline(first + at) > size / 5), None)
            word = f"{word[:raised]}^{word[raised:]}" if raised else word
        font.value = b""
        pdfium.FPDFText_GetFontInfo(page, first, font, len(font), None)
        edges = [corner.real for corner in corners]
        style = bool(_BOLD.search(font.value)), bool(_FIXED_WIDTH.search(font.value))
        yield turn, Span(_spelled_out(word), min(edges), max(edges), line, round(size, 1), *style)


def _spelled_out(word: str) -> str:
    if not word.isascii():
        word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        word = _LIGATURE.sub(lambda one: unicodedata.normalize("NFKC", one[0]), word)
        word = _SPACING_ACCENT.sub(lambda one: one[2] + _ACCENTS[one[1]], word)
        word = unicodedata.normalize("NFC", word)
    return word.replace("\x02", "-").replace("\ufffe", "-")
