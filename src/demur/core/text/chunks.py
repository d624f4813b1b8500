"""Cutting a long text into passages that each make sense alone.

A passage is a stretch of the text, unchanged, under the headings that it stands beneath. One that
starts inside a table repeats the table's header, and one inside a list the line that introduces it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from demur.core.text.pieces import piece_spans
from demur.core.text.segments import Segment, segments

# In characters. About 200 tokens: a paragraph, which small models read quickly and well.
LONGEST = 900
# A shorter stretch is not parted from the next paragraph of its section.
_SHORT = 300
_LONGEST_LEAD = 300


@dataclass
class Outline:
    """The headings that are open, by level. It is carried from one page to the next."""

    headings: dict[int, str] = field(default_factory=dict)

    def enter(self, level: int, heading: str) -> None:
        above = {at: text for at, text in self.headings.items() if at < level}
        is_title = self.headings.get(0, "").casefold() == heading.casefold()
        self.headings = ({} if is_title else above) | {level: heading[:_LONGEST_LEAD]}

    def over(self, body: str) -> str:
        lines = (f"{'#' * min(max(level, 1), 6)} {text}" for level, text in self.headings.items())
        return "\n\n".join(filter(None, ["\n".join(lines), body]))


@dataclass(frozen=True)
class _Unit:
    """What is never cut: a sentence, a row, or a piece of something very long."""

    start: int
    end: int
    opens_paragraph: bool
    # What must stand before it in a passage that it opens, and after it in one that it closes.
    before: str = ""
    after: str = ""


def chunks(text: str, outline: Outline | None = None) -> Iterator[str]:
    outline = outline or Outline()
    # Where the last heading ends, and whether nothing has followed it.
    start, is_bare = 0, False
    for line, run in groupby(segments(text), partial(_heading_line, text)):
        section = list(run)
        if line:
            # A line in bold type is the lowest kind of heading.
            level = text.count("#", line[0], section[0].start) or 7
            if is_bare and level <= max(outline.headings):
                yield outline.over("")  # no later passage will have this heading
            start = line[1]
            outline.enter(level, " ".join(text[line[0] : start].lstrip(" \t>#").split()))
        else:
            for units in _packed(_units(text, start, section)):
                body = text[units[0].start : units[-1].end].strip()
                yield outline.over(units[0].before + body + units[-1].after)
        is_bare = bool(line)
    if is_bare:
        yield outline.over("")


def _heading_line(text: str, segment: Segment) -> tuple[int, int] | None:
    """Where the line is, unless it is no heading, or too long to repeat above every passage."""
    low, high = max(segment.start - _LONGEST_LEAD, 0), min(segment.end + _LONGEST_LEAD, len(text))
    start = text.rfind("\n", low, segment.start) + 1 or low
    end = found if (found := text.find("\n", segment.end, high)) >= 0 else high
    return (start, end) if segment.kind == "heading" and end - start <= _LONGEST_LEAD else None


def _packed(units: Iterator[_Unit]) -> Iterator[list[_Unit]]:
    """Whole paragraphs where they fit. A longer one is cut into even parts."""
    paragraphs: list[list[_Unit]] = []
    for unit in units:
        if unit.opens_paragraph or not paragraphs:
            paragraphs.append([])
        paragraphs[-1].append(unit)
    held: list[_Unit] = []
    for paragraph in paragraphs:
        if _length(held) >= _SHORT and paragraph[-1].end - held[0].start > LONGEST:
            yield held
            held = []
        held += paragraph
        if _length(held) > LONGEST + _SHORT:
            *whole, held = _evenly(held)
            yield from whole
    if held:
        yield held


def _evenly(units: list[_Unit]) -> list[list[_Unit]]:
    size = _length(units) / -(-_length(units) // LONGEST)
    parts: dict[int, list[_Unit]] = {}
    for unit in units:
        middle = (unit.start + unit.end) / 2 - units[0].start
        parts.setdefault(int(middle // size), []).append(unit)
    return list(parts.values())


def _length(units: list[_Unit]) -> int:
    return units[-1].end - units[0].start if units else 0


def _units(text: str, done: int, section: list[Segment]) -> Iterator[_Unit]:
    introduction, previous = "", None
    for segment in section:
        gap = text[done : segment.start]
        # An item's number and a quotation's mark lie before its segment.
        start = done + gap.rfind("\n") + 1
        follows_lead = previous is not None and previous.statement.endswith((":", "："))
        if previous and follows_lead:
            introduction = text[previous.start : previous.end][-_LONGEST_LEAD:] + "\n"
        elif segment.kind == "sentence":
            introduction = ""
        is_new = "\n" in gap and not follows_lead
        opens = is_new and (segment.kind == "header" or gap.count("\n") > 1)
        opens &= segment.kind != "item" or not (previous and previous.kind == "item")
        before = introduction
        if header := segment.header:
            before = text[header.start : header.end][:LONGEST] + "\n"
        whole, is_code = text[start : segment.end], segment.kind == "code"
        # A long block of code is cut between lines, and each part is a block again.
        spans = piece_spans(whole, LONGEST, ("\n", " ")) if is_code else piece_spans(whole, LONGEST)
        for first, last in spans:
            lead = "```\n" if is_code and first else before
            after = "\n```" if is_code and last < len(whole) else ""
            yield _Unit(start + first, start + last, opens, lead, after)
        done, previous = segment.end, segment
