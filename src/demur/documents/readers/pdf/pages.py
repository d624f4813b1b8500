"""Writing a PDF's pages as Markdown: headings, paragraphs, lists, code and tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from demur.documents.readers import markdown
from demur.documents.readers.limits import Allowance
from demur.documents.readers.pdf.columns import Grid, with_tables
from demur.documents.readers.pdf.margins import without_margins
from demur.documents.readers.pdf.prose import Typesetting, list_mark
from demur.documents.readers.pdf.spans import Span
from demur.documents.readers.tables import Row, table_parts

# The level of each bookmark that points to a page, by its `bookmark_key`.
Bookmarks = dict[str, int]
_Block = list[Span] | Grid


def bookmark_key(title: str) -> str:
    """Its letters, since a heading and its bookmark are often numbered differently."""
    return re.sub(r"(?i)^(?:chapter|appendix|part) \w+|^[a-z]\.[\d.]*|[\W\d_]", "", title).lower()


def page_texts(spans: Sequence[list[Span]], bookmarks: Sequence[Bookmarks]) -> Iterator[str]:
    usual, allowance = Typesetting(spans), Allowance()
    pages: list[list[_Block]] = []
    unfinished = None
    for body, marks in zip(without_margins(spans, usual.size), bookmarks, strict=True):
        pages.append(list(_blocks(with_tables(body, usual.has_code, unfinished), marks, usual)))
        main = _without_footnotes(pages[-1], usual)
        unfinished = main[-1] if main and isinstance(main[-1], Grid) else None
    _mend_across_pages(pages, usual)
    levels = _heading_levels(pages, bookmarks, usual)
    for blocks in pages:
        written: list[str] = []
        indents: list[float] = []
        for block in blocks:
            if isinstance(block, Grid):
                written += (part for _, part in table_parts(_rows(block, usual), allowance))
            elif id(block) in levels:
                written.append(markdown.heading(levels[id(block)], usual.text_of(block)))
            else:
                written.append(_paragraph(block, usual, indents))
        yield markdown.joined(written)


def _blocks(
    parts: Iterator[Span | Grid], bookmarks: Bookmarks, usual: Typesetting
) -> Iterator[_Block]:
    def is_bookmarked(line: Span) -> bool:
        return not line.text.endswith((".", ",")) and bookmark_key(line.text) in bookmarks

    for _, run in groupby(parts, type):
        items = list(run)
        yield from (one for one in items if isinstance(one, Grid))
        yield from usual.paragraphs((one for one in items if isinstance(one, Span)), is_bookmarked)


def _mend_across_pages(pages: Sequence[list[_Block]], usual: Typesetting) -> None:
    """A sentence that crosses a page goes whole to the first, or it could lose its "unless"."""
    for before, after in pairwise(pages):
        body = _without_footnotes(before, usual)
        if not (body and after and isinstance(body[-1], list) and isinstance(after[0], list)):
            continue
        begun, rest = body[-1], after[0]
        if not usual.runs_over_the_page(begun[-1], rest[0]):
            continue
        while rest and not (end := markdown.END_OF_SENTENCE.search(rest[0].text)):
            begun.append(rest.pop(0))
        if rest and end:
            begun.append(replace(rest[0], text=rest[0].text[: end.end()].strip()))
            rest[0].text = rest[0].text[end.end() :]
            rest[:] = [line for line in rest if line.text]
        if not rest:
            del after[0]


def _without_footnotes(blocks: list[_Block], usual: Typesetting) -> list[_Block]:
    return [one for one in blocks if isinstance(one, Grid) or one[0].size > 0.9 * usual.size]


def _heading_levels(
    pages: Sequence[list[_Block]], bookmarks: Sequence[Bookmarks], usual: Typesetting
) -> dict[int, int]:
    """By the id of each block that is a heading. Bookmarks give levels, or else type sizes do."""
    levels: dict[int, int] = {}
    styles: dict[int, float] = {}
    for blocks, marks in zip(pages, bookmarks, strict=True):
        short = [one for one in blocks if isinstance(one, list) and len(one) < 4]
        unclaimed = dict(marks)
        # Where a bookmark's words stand twice on the page, it means the more prominent.
        for block in sorted(short, key=lambda one: (-one[0].size, not one[0].is_bold)):
            text, first = usual.text_of(block), block[0]
            if level := unclaimed.pop(bookmark_key(text), None):
                levels[id(block)] = level
            is_label = len(text) < 160 and re.search(r"[^\W\d_]{2}", text) and ". . ." not in text
            is_bold = first.is_bold and first.size > 0.95 * usual.size and len(block) == 1
            is_bold &= not (text.endswith((".", ",", "!")) or len(list_mark(first)) == 1)
            is_large = first.size > 1.12 * usual.size and not (text[-1] == "." and len(text) > 60)
            if level or (is_label and "...." not in text and (is_large or is_bold)):
                styles[id(block)] = round(first.size)
    marked = {
        styles[block]: level for block, level in sorted(levels.items(), key=lambda one: -one[1])
    }
    by_size, level = {}, 0
    for size in sorted(set(styles.values()), reverse=True):
        level = by_size[size] = marked.get(size, level + 1)
    return {block: by_size[size] for block, size in styles.items()} | levels


def _paragraph(lines: list[Span], usual: Typesetting, indents: list[float]) -> str:
    """`indents` holds where the items of each open list start."""
    if all(map(usual.is_code, lines)):
        left = min(line.left for line in lines)
        steps = [min(round((line.left - left) / (0.6 * line.size)), 80) for line in lines]
        return markdown.code(
            "\n".join(" " * n + one.text for n, one in zip(steps, lines, strict=True))
        )
    text, first = usual.text_of(lines), lines[0]
    if not (mark := list_mark(first)):
        indents.clear()
        return markdown.literal(text)
    while indents and first.left < indents[-1] + first.size * 0.8:
        indents.pop()
    indents.append(first.left)
    item = ("-" if len(mark) == 1 else mark) + text[len(mark) :]
    return "   " * min(len(indents) - 1, 8) + markdown.literal(item)


def _rows(grid: Grid, usual: Typesetting) -> list[Row]:
    return [
        Row([usual.text_of(cell) for cell in row], (at < 2 and grid.is_bold(at)) or None)
        for at, row in enumerate(grid.rows)
    ]
