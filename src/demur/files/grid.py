"""From the cells of a sheet or a CSV file to a table: where the header is, and what is data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import islice
from string import ascii_uppercase
from typing import Any, NamedTuple

from demur.errors import InputError
from demur.files.rows import Row, Table, distinct, name_key
from demur.files.source import check_width

HEADER_SEARCH_ROWS = 50

# A row's number and its cells. Text is stripped, a blank cell is "", and no row is all blank.
Line = tuple[int, list[Any]]


class Header(NamedTuple):
    number: int
    cells: list[Any]
    # How many of the cells are names that the reader expected.
    known: int


def top(lines: Iterable[Line]) -> list[Line]:
    return list(islice(lines, HEADER_SEARCH_ROWS))


def filled(cells: Sequence[Any]) -> int:
    return len(cells) - cells.count("")


def find_header(lines: Sequence[Line], expected: Set[str]) -> Header:
    """The row with the most expected names, or else the first that is as wide as most rows."""
    rows = [
        Header(number, cells, len(expected & set(map(name_key, cells)))) for number, cells in lines
    ]
    best = max(rows, key=lambda row: (row.known, filled(row.cells)))
    if best.known:
        # A title such as "Questions" may stand over a lone column called "Question".
        below = rows[rows.index(best) + 1 :][:1]
        return (
            below[0] if below and below[0].known == filled(below[0].cells) >= best.known else best
        )
    usual = Counter(filled(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    return next(row for row in rows if filled(row.cells) >= usual)


def grid_table(name: str, lines: Callable[[], Iterator[Line]], expected: Set[str]) -> Table:
    first = top(lines())
    if not first:
        raise InputError(f"{name} is empty; give a file with a header and some rows")
    check_width(name, max(len(cells) for _, cells in first))
    header = find_header(first, expected)
    if "question" in expected and header.known == 0:
        header = _implied_header(first) or header
    width = len(header.cells)

    def body() -> Iterator[Line]:
        for number, cells in lines():
            # Files that were joined end to end repeat their header.
            if number <= header.number or cells == header.cells:
                continue
            if len(cells) != width:
                if filled(cells[width:]):
                    raise InputError(
                        f"{name}, row {number} has {len(cells)} cells and the header has {width}; "
                        "name every column, and put quotes around text that holds the separator"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield number, cells

    unused = {place for place, cell in enumerate(header.cells) if cell == ""}
    if unused:
        for _, cells in body():
            unused = {place for place in unused if cells[place] == ""}
    kept = [place for place in range(width) if place not in unused]
    names = [str(header.cells[place]) or f"column {place + 1}" for place in kept]
    columns = distinct(names)

    def rows() -> Iterator[Row]:
        for number, cells in body():
            values = [cells[place] for place in kept] if unused else cells
            yield Row(number, dict(zip(columns, values)))  # noqa: B905 - equal, and a hot loop

    return Table(name, names, rows)


def _implied_header(lines: Sequence[Line]) -> Header | None:
    """Names for the two layouts without a header: questions alone, and MMLU's original files."""
    number, cells = lines[0]
    if all(filled(cells) == 1 for _, cells in lines):
        # One word on top may as well be a column's name.
        if not any(mark in str(cell) for cell in cells for mark in " ?？"):
            return None
        return Header(number - 1, ["" if cell == "" else "question" for cell in cells], 1)
    wide = [(number, cells) for number, cells in lines if filled(cells) >= 4]
    if 2 * len(wide) < len(lines):
        return None
    number, cells = wide[0]
    used = [place for place, cell in enumerate(cells) if cell != ""]
    start, key = used[0], used[-1]
    labels = list(ascii_uppercase[: key - start - 1])
    keyed = [len(cells) > key and str(cells[key]).upper() in labels for _, cells in wide]
    # A row of names can end in a letter too, and a first column of ids has no sentences.
    asks = any(" " in str(cells[start]) or "?" in str(cells[start]) for _, cells in wide)
    if not (keyed[0] and 2 * sum(keyed) > len(keyed) and asks):
        return None
    names = [""] * start + ["question", *labels, "answer"]
    return Header(number - 1, names + [""] * (len(cells) - len(names)), 1)
