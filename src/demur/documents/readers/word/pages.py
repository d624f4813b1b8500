"""Which page each part of a Word file is on, as far as the file tells.

Word marks where pages began when it last laid the file out, but it misses some, and other programs
mark none. So the breaks are believed when they add up to the number of pages that the file states.
Otherwise only the first pages are numbered, for as long as each is too short to hide a break.
"""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from demur.documents.readers.limits import MAX_PAGES, check_limit
from demur.documents.readers.word.styles import Styles, W, as_int, is_on, name_of, settings

_MARK = f"{W}lastRenderedPageBreak"
_SURELY_FITS_LINES = 25
_CHARACTERS_IN_A_LINE = 70
_EMU_IN_A_LINE = 300_000


def known_pages(body: Any, styles: Styles, statistics: Any) -> dict[Any, int]:
    """The page on which each element starts."""
    count = _PageCount(body, styles)
    check_limit(count.page, MAX_PAGES, "pages")
    characters = sum(len((one.text or "").replace(" ", "")) for one in body.iter("{*}t"))
    # A program that fills in a template leaves the template's statistics.
    is_current = abs(as_int(statistics.findtext("{*}Characters")) - characters) < characters / 10
    is_laid_out = body.find(f".//{_MARK}") is not None
    if as_int(statistics.findtext("{*}Pages")) == count.page and (is_laid_out or is_current):
        return count.pages
    long = (page for page, lines in count.lines.items() if lines > _SURELY_FITS_LINES)
    unknown_from = min(long, default=count.page + 1)
    return {element: page for element, page in count.pages.items() if page < unknown_from}


class _PageCount:
    def __init__(self, body: Any, styles: Styles) -> None:
        self.page, self._styles = 1, styles
        self.pages: dict[Any, int] = {}
        self.lines: dict[int, float] = defaultdict(float)
        # A break that is typed or set is often marked as well, before the next text.
        self._is_page_empty = True
        # A section's settings stand at its end, and say how it began.
        self._next_section = dict(pairwise(body.iter(f"{W}sectPr")))
        self._walk(body)

    def _walk(self, parent: Any) -> None:
        for element in parent:
            self.pages[element], name = self.page, name_of(element)
            if element.tag == _MARK:
                self.page, self._is_page_empty = self.page + (not self._is_page_empty), False
            elif name == "br" and element.get(f"{W}type") == "page":
                self._turn()
            elif name == "br":
                self.lines[self.page] += _SURELY_FITS_LINES if element.get(f"{W}type") else 1
            elif name == "t":
                self.lines[self.page] += len(element.text or "") / _CHARACTERS_IN_A_LINE
                self._is_page_empty = False
            elif name in ("drawing", "pict", "object"):
                extent: Any = next(element.iter("{*}extent"), {})
                self.lines[self.page] += as_int(extent.get("cy"), 10**9) / _EMU_IN_A_LINE
                self.pages |= dict.fromkeys(element.iter(), self.page)
                self._is_page_empty = False
            elif name == "p":
                self._paragraph(element)
            elif name == "tr":
                self._row(element)
            elif name not in ("pPr", "rPr"):
                self._walk(element)

    def _paragraph(self, paragraph: Any) -> None:
        starts_page = is_on(self._styles.of_paragraph(paragraph).get("pageBreakBefore"))
        if starts_page and not self._is_page_empty:
            self._turn()
        self.lines[self.page] += 1
        self._walk(paragraph)
        if (section := self._next_section.get(paragraph.find(f"{W}pPr/{W}sectPr"))) is not None:
            start = settings(section).get("type") or "nextPage"
            if start.endswith("Page"):
                may_leave_a_blank = self._is_page_empty or start != "nextPage"
                self._turn()
                self.page += start == ("oddPage" if self.page % 2 == 0 else "evenPage")
                self.lines[self.page] += may_leave_a_blank * 2 * _SURELY_FITS_LINES

    def _row(self, row: Any) -> None:
        """Its cells stand side by side, so a break that runs through several of them is one."""
        first, last, was_empty = self.page, self.page, self._is_page_empty
        for cell in row:
            self.page, self._is_page_empty = first, was_empty
            self._walk(cell)
            if next(cell.iter(f"{W}t", _MARK), cell).tag == _MARK:
                first, was_empty = first + (not was_empty), True
            last = max(last, self.page)
        # After a row that was split, Word marks the same break again at the start of the next.
        self.page, self._is_page_empty = last, last > first

    def _turn(self) -> None:
        self.page, self._is_page_empty = self.page + 1, True
