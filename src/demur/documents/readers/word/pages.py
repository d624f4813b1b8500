"""Which page each part of a Word file is on, as far as the file tells.

Word marks where pages began when it last laid the file out, but it misses some, and other programs
mark none. So the breaks are believed when they add up to the number of pages that the file states.
Otherwise only the first pages are numbered, for as long as each is too short to hide a break.
"""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from demur.documents.readers.limits import MAX_PAGES, check_limit, check_nesting
from demur.documents.readers.word.styles import Styles, W, as_int, is_on, value

_CHANGE = f"{W}sectPrChange"
_SURELY_FITS_LINES = 25
_CHARACTERS_IN_A_LINE = 70
_EMU_IN_A_LINE = 300_000


def page_marks(body: Any, styles: Styles, stated: dict[str, str]) -> dict[Any, int | None]:
    """The page from each of these elements on. `stated` holds the file's statistics."""
    count = _PageCount(body, styles)
    check_limit(count.page, MAX_PAGES, "pages")
    # A program that fills in a template leaves the template's statistics.
    is_current = abs(as_int(stated.get("Characters")) - count.characters) < count.characters / 10
    unknown_from = count.page + 1
    if as_int(stated.get("Pages")) != count.page or not (count.is_laid_out or is_current):
        long = (page for page, lines in count.lines.items() if lines > _SURELY_FITS_LINES)
        unknown_from = min(long, default=unknown_from)
    return {element: page if page < unknown_from else None for element, page in count.marks.items()}


class _PageCount:
    def __init__(self, body: Any, styles: Styles) -> None:
        self.page, self.characters, self.is_laid_out = 1, 0, False
        self.marks = {body: 1}
        self.lines: dict[int, float] = defaultdict(float)
        self._styles = styles
        # A break that is typed or set is often marked as well, before the next text.
        self._is_page_empty = True
        # A section's settings stand at its end, and say how it began.
        sections = [one for one in body.iter(f"{W}sectPr") if one.getparent().tag != _CHANGE]
        self._next_section = dict(pairwise(sections))
        self._walk(body, 0)

    def _walk(self, parent: Any, depth: int) -> None:
        check_nesting(depth)
        for element in parent:
            name = str(element.tag).rpartition("}")[2]
            if name == "t":
                self.characters += len((element.text or "").replace(" ", ""))
                self.lines[self.page] += len(element.text or "") / _CHARACTERS_IN_A_LINE
                self._is_page_empty = False
            elif name == "lastRenderedPageBreak":
                self.is_laid_out = True
                self.page += not self._is_page_empty
                self.marks[element], self._is_page_empty = self.page, False
            elif name == "br" and element.get(f"{W}type") == "page":
                self._turn(element)
            elif name == "br":
                self.lines[self.page] += _SURELY_FITS_LINES if element.get(f"{W}type") else 1
            elif name in ("drawing", "pict", "object"):
                extent: Any = next(element.iter("{*}extent"), {})
                self.lines[self.page] += as_int(extent.get("cy"), 10**9) / _EMU_IN_A_LINE
                self._is_page_empty = False
            elif name == "p":
                self._paragraph(element, depth)
            elif name == "tr":
                self._row(element, depth)
            elif name not in ("pPr", "rPr", "del", "moveFrom", "Fallback"):
                self._walk(element, depth + 1)

    def _paragraph(self, paragraph: Any, depth: int) -> None:
        if not self._is_page_empty and is_on(
            self._styles.of_paragraph(paragraph, "pageBreakBefore")
        ):
            self._turn(paragraph)
        self.marks.setdefault(paragraph, self.page)
        self.lines[self.page] += 1
        self._walk(paragraph, depth + 1)
        if (section := self._next_section.get(paragraph.find(f"{W}pPr/{W}sectPr"))) is not None:
            start = value(section, "type") or "nextPage"
            if start.endswith("Page"):
                may_leave_a_blank = self._is_page_empty or start != "nextPage"
                self._turn(section)
                self.page += start == ("oddPage" if self.page % 2 == 0 else "evenPage")
                self.lines[self.page] += may_leave_a_blank * 2 * _SURELY_FITS_LINES

    def _row(self, row: Any, depth: int) -> None:
        """Its cells stand side by side, so a break that runs through several of them is one."""
        first, last, was_empty = self.page, self.page, self._is_page_empty
        for cell in row:
            self.page, self._is_page_empty = first, was_empty
            opening = next(cell.iter(f"{W}t", f"{W}lastRenderedPageBreak"), None)
            self._walk(cell, depth + 2)
            if opening in self.marks:
                first, was_empty = self.marks[opening], True
            last = max(last, self.page)
        # After a row that was split, Word marks the same break again at the start of the next.
        self.page, self._is_page_empty = last, last > first

    def _turn(self, element: Any) -> None:
        self.page += 1
        self.marks[element], self._is_page_empty = self.page, True
