"""The one reader of tables, whatever their format."""

import re
from collections.abc import Collection
from pathlib import Path

from demur.errors import InputError
from demur.files.delimited import read_delimited, read_plain
from demur.files.layout import Layout
from demur.files.records import read_json
from demur.files.rows import Row, Table, name_key
from demur.files.source import decode, read_source

__all__ = ["Row", "Table", "read_table"]

_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:```\w*+\s*+)?(?:\{\s*+"|\[\s*+["{\]])')
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as .xlsx or .csv",
    b"\x1f\x8b": "compressed; unpack it first",
    b"%PDF-": "a PDF; give the table as .xlsx or .csv",
    b"{\\rtf": "rich text; save it as plain text",
}


def read_table(
    source: str | Path,
    layout: Layout = Layout(),  # noqa: B008 - frozen
    *,
    expected: Collection[str] = (),
) -> Table:
    """Read a file, or standard input for "-". `expected` names columns that mark the header."""
    name, data = read_source(source)
    ending = Path(source).suffix.lower()
    keys = {name_key(column) for column in (*expected, *layout.columns)} - {""}
    for start, what in _UNREAD.items():
        if data.startswith(start):
            raise InputError(f"{name} is {what}")
    if not data or data.isspace():
        raise InputError(f"{name} is empty; give a file with some rows")
    if data.startswith(b"PK\x03\x04") or ending in (".xlsx", ".xlsm"):
        from demur.files.workbook import read_workbook

        return read_workbook(name, data, layout.sheet, keys)
    if layout.sheet is not None:
        raise InputError(f"{name} is not an Excel workbook; leave out --sheet")
    if data.startswith(b"PAR1\x15") or ending == ".parquet":
        from demur.files.parquet import read_parquet

        return read_parquet(name, data)
    text = decode(name, data, layout.encoding)
    del data
    if ending in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text.utf8):
        return read_json(text, keys, lines=ending in (".jsonl", ".ndjson"))
    return read_delimited(text, keys) if ending in (".csv", ".tsv") else read_plain(text, keys)
