"""Writing a grid of cells as Markdown rows under their header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from demur.documents.readers.limits import MAX_COLUMNS, Allowance, check_limit
from demur.documents.readers.markdown import one_line, paragraph

_AMOUNT = re.compile(r"(?!(?:19|20)\d\d$)[-+−$€£¥]? ?\d[\d.,:/ -]*[%€]?")
_LONGEST_COLUMN_NAME = 60


@dataclass(frozen=True)
class Row:
    # A merged cell's text stands in each place that it covers.
    cells: Sequence[str]
    # Whether the file says that it is a header. None where it says nothing.
    is_header: bool | None = None
    page: int | None = None


def table_by_page(rows: Sequence[Row], allowance: Allowance) -> dict[int | None, str]:
    """The part on each page starts with the header."""
    stated, width = len(rows), max((len(row.cells) for row in rows), default=0)
    check_limit(width, MAX_COLUMNS, "columns in a table")
    allowance.spend(sum(len(cell) for row in rows for cell in row.cells), width * stated)
    rows = [one for row in rows for one in _unstacked(row) if any(map(str.strip, one.cells))]
    allowance.spend(cells=width * max(len(rows) - stated, 0))
    lines: dict[int | None, list[str]] = {}
    if len(rows) > 1 and _is_one_cell(rows[0], width):
        caption, *rows = rows
        lines[caption.page] = [paragraph(caption.cells[0]), ""]
    head = rows[: _header_rows(rows)]
    grid = [_padded(row.cells, width) for row in head]
    names = [" ".join(dict.fromkeys(row[at] for row in grid)) for at in range(width)]
    header = f"{_line(names)}\n{'|---' * width}|"
    headed = set()
    for row in rows[len(head) :]:
        if row.page not in headed:
            headed.add(row.page)
            allowance.spend(len(header))
            lines.setdefault(row.page, []).append(header)
        cells = row.cells[:1] if _is_one_cell(row, width) else row.cells
        lines[row.page].append(_line(_padded(cells, width)))
    return {page: "\n".join(part) for page, part in lines.items()}


def table(rows: Sequence[Row], allowance: Allowance) -> str:
    return table_by_page(rows, allowance).get(None, "")


def _unstacked(row: Row) -> list[Row]:
    """People type several rows into one, as labels in one cell and their amounts in the next."""
    stacks = [cell.rstrip().split("\n") for cell in row.cells]
    if len(stacks) < 2 or len(set(map(len, stacks))) > 1 or len(stacks[0]) < 3:
        return [row]
    if sum(bool(_AMOUNT.fullmatch(line.strip())) for line in stacks[-1]) < len(stacks[-1]) / 2:
        return [row]
    return [replace(row, cells=cells) for cells in zip(*stacks, strict=True)]


def _header_rows(rows: Sequence[Row]) -> int:
    """A row of values must not name the columns, so a table may have a header with no names."""
    if len(rows) < 2:
        return 0
    if rows[0].is_header is not None:
        count = int(rows[0].is_header)
        # A merged name stands over the names of its columns.
        while 0 < count < len(rows) - 1 and rows[count].is_header and _has_merge(rows[count - 1]):
            count += 1
        return count
    cells = [one_line(cell) for cell in rows[0].cells]
    if len(cells) == 2 and re.search(r"[\d@]|\.$", cells[1]):
        return 0
    return not any(
        len(cell) > _LONGEST_COLUMN_NAME or cell.endswith(":") or _AMOUNT.fullmatch(cell)
        for cell in cells
    )


def _has_merge(row: Row) -> bool:
    return any(left == right for left, right in pairwise(row.cells))


def _is_one_cell(row: Row, width: int) -> bool:
    """Merged across the table. Equal values in a row are short, as "0" or "Yes" is."""
    return len(row.cells) == width and len(set(row.cells)) == 1 and len(row.cells[0].strip()) > 4


def _padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * (width - len(cells))]


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in cells) + " |"
