"""Excel workbooks, in and out."""

import errno
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from demur.errors import InputError
from demur.files.cells import as_text
from demur.files.expansion import Expansion
from demur.files.grid import Line, filled, find_header, grid_table, top
from demur.files.rows import Table, shown
from demur.files.source import MAX_COLUMNS, check_width, reading
from demur.files.storable import storable

# Excel's own limits.
MAX_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
MAX_EXACT_NUMBER = 10**15
CUT = f"… [cut: a cell holds {MAX_CELL_CHARACTERS:,} characters]"
_CELLS_IN_A_SKIPPED_ROW = 0.25

# A workbook spells characters that XML cannot hold as _xHHHH_.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|D[89A-F][0-9A-F]{2}|FFF[EF])_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_PERCENT_FORMAT = re.compile(r"[0#,.]+ ?%")


def read_workbook(name: str, data: bytes, sheet: str | None, expected: Set[str]) -> Table:
    with reading(name, "damaged or not an Excel workbook; save it again as .xlsx or .csv"):
        _measure(data, Expansion(name, len(data)))
        # openpyxl warns of styles and extensions that it leaves out, and only values matter here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            if sheet is None:
                chosen = _likely_sheet(name, book.worksheets, expected, Expansion(name, len(data)))
            else:
                chosen = _named_sheet(name, book.worksheets, sheet)
            lines = list(_lines(name, Expansion(name, len(data)), chosen))
    width = max((len(cells) for _, cells in lines), default=0)
    Expansion(name, len(data)).cells.add(width * len(lines))

    def padded() -> Iterator[Line]:
        return ((number, cells + [""] * (width - len(cells))) for number, cells in lines)

    return grid_table(name, padded, expected)


def _measure(data: bytes, expansion: Expansion) -> None:
    """Counting tags is hundreds of times as fast as parsing them."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.infolist():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("Excel uses no other compression")
            # zipfile would stop at the size that the part claims, which may be false.
            part.file_size = sys.maxsize
            with archive.open(part) as content:
                while block := content.read(1 << 20):
                    expansion.unpacked.add(len(block))
                    expansion.tags.add(block.count(b"<"))


def _named_sheet(name: str, sheets: Sequence[Any], wanted: str) -> Any:
    by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    by_name = {sheet.title.strip().casefold(): sheet for sheet in sheets}
    if sheet := (by_number | by_name).get(wanted.strip().casefold()):
        return sheet
    raise InputError(f"{name} has no sheet {shown(wanted)}; give --sheet one of {_titles(sheets)}")


def _likely_sheet(name: str, sheets: Sequence[Any], expected: Set[str], limit: Expansion) -> Any:
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tops = {sheet: top(_lines(name, limit, sheet)) for sheet in visible}
    headers = {sheet: find_header(first, expected) for sheet, first in tops.items() if first}
    named = [sheet for sheet, header in headers.items() if header.known]
    wide = [sheet for sheet, header in headers.items() if filled(header.cells) > 2]
    if len(rivals := named or wide or list(headers)) > 1:
        raise InputError(f"{name} has tables on sheets {_titles(rivals)}; choose with --sheet")
    return rivals[0] if rivals else sheets[0]


def _titles(sheets: Sequence[Any]) -> str:
    return ", ".join(shown(sheet.title) for sheet in sheets[:12])


def _lines(name: str, expansion: Expansion, sheet: Any) -> Iterator[Line]:
    # Some programs state a sheet's size wrongly, which would cut rows off.
    sheet.reset_dimensions()
    # openpyxl would fill the gap before a far-off cell, even one that has only a style.
    sheet._get_row = lambda stored, *_: [ReadOnlyCell(sheet, **cell) for cell in stored]
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MAX_ROWS:
            raise InputError(
                f"{name} has more than the {MAX_ROWS:,} rows of a sheet; save it again as .xlsx"
            )
        expansion.cells.add(min(row[-1].column, MAX_COLUMNS) if row else _CELLS_IN_A_SKIPPED_ROW)
        if row and (values := {cell.column: one for cell in row if (one := _value(cell)) != ""}):
            check_width(name, width := max(values))
            expansion.text.add(sum(len(one) for one in values.values() if isinstance(one, str)))
            yield number, [values.get(column, "") for column in range(1, width + 1)]


@lru_cache(maxsize=4096)
def _text(stored: str) -> str:
    """Cached, so that cells that share a text go on sharing it."""
    text, escapes = _ESCAPED.subn(lambda match: chr(int(match[1], 16)), stored)
    return str(storable(text) if escapes else text).strip()


def _value(cell: Any) -> Any:
    """A cell's value, or its text where the format shows what was typed: 007 or 50%."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _text(value)
    if type(value) in (int, float):
        style = cell.number_format or ""
        if _PERCENT_FORMAT.fullmatch(style):
            return f"{(Decimal(repr(value)) * 100).normalize():f}%"
        if isinstance(value, int) and len(style) > 1 and not style.strip("0"):
            return str(value).zfill(len(style))
    return value


@contextmanager
def write_workbook(path: Path, widths: Sequence[int]) -> Iterator[Callable[[Sequence[Any]], None]]:
    """With `widths`, in characters, it is to be worked in: its text wraps, and it has filters."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("demur")
    sheet.freeze_panes = "A2"
    for place, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(place)].width = width
    numbers, wrapped = count(1), Alignment(wrap_text=True, vertical="top")

    def add(row: Sequence[Any]) -> None:
        if (number := next(numbers)) > MAX_ROWS:
            raise InputError(f"a sheet holds {MAX_ROWS:,} rows; write .csv or .jsonl instead")
        cells = [_cell(sheet, value) for value in row]
        if widths:
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(cells))}{number}"
            for cell in cells:
                cell.alignment = wrapped
        sheet.append(cells)

    try:
        yield add
        sheet.close()
    except BaseException as error:
        # Left open, the sheet's writer prints a traceback when it is collected.
        with suppress(Exception):
            sheet.close()
        # Where lxml is installed, openpyxl writes through it, and this is a full disk.
        if type(error).__name__ == "SerialisationError":
            raise OSError(errno.EIO, str(error)) from error
        raise
    # Not `book.save`, which leaves its archive open when the disk is full.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        ExcelWriter(book, archive).write_data()


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, int | float | Decimal) and -MAX_EXACT_NUMBER < value < MAX_EXACT_NUMBER:
        return WriteOnlyCell(sheet, value)
    if isinstance(value, date | time | timedelta) and getattr(value, "tzinfo", None) is None:
        return WriteOnlyCell(sheet, value)
    text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))
    if len(text) > MAX_CELL_CHARACTERS:
        text = text[: MAX_CELL_CHARACTERS - len(CUT)] + CUT
    cell = WriteOnlyCell(sheet, text or None)
    if text and not text[0].isalpha():
        # It is no formula, and stays text even after someone edits the cell.
        cell.data_type, cell.quotePrefix = "s", True
    return cell
