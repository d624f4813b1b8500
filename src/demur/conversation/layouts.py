"""The ways in which apps set their sources apart inside a message."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from demur.core.decision import FoundIn
from demur.core.passage import Passage, Piece
from demur.core.text.pieces import LONGEST_STRETCH

_ITEM_TAGS = ("document", "doc", "source", "passage")
TAGS = ("context", "documents", "sources", *_ITEM_TAGS)
_ATTRIBUTE = re.compile(r"""\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_RULE = re.compile(r"^[ \t]*(-{3,})[ \t\r]*$", re.MULTILINE)
_MATERIAL = r"documents?|context|sources?|passages?|excerpts?|search results"
_CUE = re.compile(rf"(?i)\b(?:{_MATERIAL}|information|text|below|following)\b")
_MARKDOWN = r"[#* \t]{0,8}"
# Matched stretch by stretch, since one search of a long message would hold up every other thread.
_UP_TO_THE_SOURCES = re.compile(
    rf"(?im)(?s:.{{0,{LONGEST_STRETCH}}}?)"
    rf"(?:^{_MARKDOWN}(?:(?:relevant|retrieved|new) )?(?:{_MATERIAL})\**:\**"
    r"|\b(?:following|these|relevant|retrieved|(?:from|using|use|on) (?:only )?(?:the|this)) "
    rf"(?:\w+ ){{0,2}}(?:{_MATERIAL}|information)(?: [\w ']{{1,40}})?:[ \t\r]*$)"
)
QUESTION_LABEL = re.compile(
    rf"(?im)^{_MARKDOWN}(?:(?:user|customer)(?:'s)? )?(?:question|query)\**:\**"
)
QUESTION_TAG = re.compile(r"(?i)<((?:user_)?(?:question|query))>")
_CLOSING_LABEL = re.compile(
    rf"(?im)^{_MARKDOWN}(?:instructions?\**:\** +\S|(?:\w+ )?answer\**:\**\s*\Z)"
)


class Block(NamedTuple):
    """It takes up a message from `start` to `end`. With no passages, a search found nothing."""

    start: int
    end: int
    passages: list[str]


class Layout(NamedTuple):
    name: FoundIn
    blocks: list[Block]


def layout_in(text: str, own_tags: Sequence[str], *, holds_question: bool) -> Layout | None:
    """The app's own tags or, without any, the first of the usual layouts that the text has.

    If the message `holds_question`, nothing in the question is a source.
    """
    found: dict[FoundIn, list[Block]] = {"context_tag": _tagged(text, own_tags)}
    if not own_tags:
        found["tags"] = _tagged(text, TAGS)
    if not own_tags and (holds_question or not found["tags"]):
        found["dashes"] = _dashed(text, holds_question)
        found["label"] = _labelled(text, holds_question)
    if holds_question:
        # An open block ends at the first "Question:", even one inside another layout's passage.
        usable = _outside_the_question(text, sorted(chain(*found.values())))
        starts = {block.start for block in usable}
        found = {name: [one for one in some if one.start in starts] for name, some in found.items()}
    return next((Layout(name, blocks) for name, blocks in found.items() if blocks), None)


def _outside_the_question(text: str, blocks: list[Block]) -> list[Block]:
    """A user can type a layout too. The app's stands before the question, or on a later line."""
    kept, reached = list[Block](), 0
    found = (mark for way in (QUESTION_LABEL, QUESTION_TAG) for mark in way.finditer(text))
    openings = sorted((mark.start() for mark in found), reverse=True)
    for block in blocks:
        while openings and openings[-1] < block.start:
            opening = openings.pop()
            if opening >= reached and kept:
                return kept
            if opening >= reached:
                reached = _end_of_leading_question(text, opening)
        if kept or block.start >= reached:
            kept.append(block)
            reached = max(reached, block.end)
    return kept


def _end_of_leading_question(text: str, start: int) -> int:
    tag = QUESTION_TAG.match(text, start)
    end = text.find(f"</{tag[1]}>" if tag else "\n", start)
    return len(text) if end < 0 else end


def _tagged(text: str, names: Sequence[str]) -> list[Block]:
    """The outermost elements with these names."""
    kept: list[Block] = []
    closed = names if "</" in text else ()
    for block in sorted(block for name in closed for block in _blocks(text, name)):
        if not kept or block.start >= kept[-1].end:
            kept.append(block)
    return kept


def _elements(text: str, name: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Each closing tag with the nearest opening one, since instructions mention the tag too."""
    opening = None
    for tag in re.finditer(rf"(?i)<(/?){re.escape(name)}(\s[^<>]*+)?>", text):
        if not tag[1]:
            opening = tag
        elif opening:
            yield opening, tag
            opening = None


def _blocks(text: str, name: str) -> Iterator[Block]:
    for opening, closing in _elements(text, name):
        start, inner = opening.start(), text[opening.end() : closing.start()]
        starts_line = start == 0 or text[start - 1] == "\n"
        # "…inside <context></context> tags" only speaks of them.
        if starts_line or inner.strip(" ") not in ("", "...", "…", "and"):
            passages = [_item(opening, inner)] if name in _ITEM_TAGS else _passages_in(inner)
            yield Block(start, closing.end(), [one for one in passages if one.strip()])


def _item(opening: re.Match[str], inner: str) -> Passage:
    about = {
        name.lower(): html.unescape(double or single)
        for name, double, single in _ATTRIBUTE.findall(opening[2] or "")
    }
    children = {
        name: inner[start.end() : end.start()].strip()
        for name in ("source", "document_content")
        for start, end in _elements(inner, name)
    }
    if "document_content" in children:
        about, inner = about | children, children["document_content"]
    source = about.get("source") or about.get("name") or about.get("title")
    page = about.get("page", "")
    number = int(page) if page.isdecimal() and len(page) < 9 else None
    passage = Passage(inner.strip(), source, number, about.get("url"))
    return Piece.of(passage, label=about.get("id") or about.get("index"))


def _passages_in(block: str) -> list[str]:
    passages, done = [], 0
    for item in _tagged(block, _ITEM_TAGS):
        passages += [block[done : item.start].strip(), *item.passages]
        done = item.end
    return list(filter(None, [*passages, block[done:].strip()]))


def _dashed(text: str, holds_question: bool) -> list[Block]:
    rules = [rule for rule in _RULE.finditer(text) if not _underlines(text, rule)]
    if not rules:
        return []
    # Three dashes are more often Markdown, in the instructions or in a document.
    first = next((rule for rule in rules if len(rule[1]) > 3), rules[0])
    is_announced = _CUE.search(text[max(first.start() - 300, 0) : first.start()])
    if len(first[1]) == 3 and not is_announced:
        return []
    later = [rule for rule in rules if rule.start() > first.start() and rule[1] == first[1]]
    if not later:
        is_typed = holds_question and not (is_announced or QUESTION_LABEL.search(text))
        return [] if is_typed else _open_block(text, first.start(), first.end(), holds_question)
    asked = holds_question and QUESTION_LABEL.search(text, later[0].end())
    later = [rule for rule in later if not asked or rule.start() < asked.start()]
    between = zip([first, *later], later, strict=False)
    passages = [one for a, b in between for one in _passages_in(text[a.end() : b.start()])]
    # Where each passage follows its dashes, none follow the last, which opens as the others do.
    rest = _open_block(text, later[-1].start(), later[-1].end(), holds_question)
    if rest and _opening(passages[-1:]) and _opening(passages[-1:]) == _opening(rest[0].passages):
        return [Block(first.start(), rest[0].end, passages + rest[0].passages)]
    return [Block(first.start(), later[-1].end(), passages)]


def _opening(passages: list[str]) -> str:
    """The label or the mark that the first starts with, such as "ID:", without its number."""
    mark = passages and re.match(r"[^\W\d][\w ]{0,20}:|[#\[<]+|[^\W\d]+ \d+", passages[0])
    return re.sub(r"\d+", "", mark[0]) if mark else ""


def _underlines(text: str, rule: re.Match[str]) -> bool:
    """Whether the line above is just as long, which makes it a heading."""
    before = text[max(rule.start() - len(rule[1]) - 3, 0) : rule.start()].splitlines()
    return bool(before) and len(before[-1]) == len(rule[1]) and not _RULE.match(before[-1])


def _labelled(text: str, holds_question: bool) -> list[Block]:
    tries = (_UP_TO_THE_SOURCES.match(text, at) for at in range(0, len(text), LONGEST_STRETCH))
    label = next(filter(None, tries), None)
    return _open_block(text, label.end(), label.end(), holds_question) if label else []


def _open_block(text: str, start: int, inside: int, holds_question: bool) -> list[Block]:
    """One with no closing mark. It runs up to the question, or else to the end."""
    end = _start_of_question(text, start, inside) if holds_question else len(text)
    if end is None:
        return []
    if closings := list(_CLOSING_LABEL.finditer(text, inside, end)):
        end = closings[-1].start()
    return [Block(start, end, _passages_in(text[inside:end]))]


def _start_of_question(text: str, start: int, inside: int) -> int | None:
    """After an open block. None if the block cannot be told from the question."""
    if asked := QUESTION_LABEL.search(text, inside) or QUESTION_TAG.search(text, inside):
        return asked.start()
    before, rest = text[:start], text[inside:].rstrip()
    ends_asking = rest.endswith("?")
    is_asked = QUESTION_LABEL.search(before) or QUESTION_TAG.search(before)
    if is_asked or ("?" in before and not ends_asking):
        return len(text)
    for gap in ("\n\n", "\n\r\n", *["\n"] * ends_asking):
        if (earlier := rest.rpartition(gap)[0]).strip():
            return inside + len(earlier)
    return None
