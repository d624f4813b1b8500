"""Files whose questions lie inside their records: SQuAD's articles, and OpenAI's items."""

from collections.abc import Iterator
from typing import Any

from demur.errors import InputError
from demur.files.cells import unpack
from demur.files.columns import QUESTION
from demur.files.layout import Layout
from demur.files.records import records_table
from demur.files.rows import Table, name_key, shown

_HOLDERS = ("data", "paragraphs", "qas", "item")


def flattened(table: Table, layout: Layout) -> Table:
    """Where no column has the questions: each innermost record, with the fields around it."""
    names = [layout.question] if layout.question else QUESTION
    if table.find_all(*names) or not table.find_all(*_HOLDERS):
        return table

    def records() -> Iterator[dict[str, Any]]:
        for row in table:
            try:
                yield from _innermost(row.values)
            except InputError as error:
                raise InputError(f"{table.where(row)}: {error}") from None

    return records_table(table.name, lambda: enumerate(records(), 1), "question")


def _innermost(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name, cell in record.items():
        if name_key(name) in _HOLDERS and isinstance(held := unpack(cell), list | dict):
            # An article's id is no question's.
            dropped = (name_key(name), "id" if isinstance(held, list) else None)
            around = {key: value for key, value in record.items() if name_key(key) not in dropped}
            for inner in held if isinstance(held, list) else [held]:
                if not isinstance(inner, dict):
                    raise InputError(f"{shown(name)} holds {shown(inner)}; give it named fields")
                # What an item holds is its own, whatever the names.
                inside = [inner] if name_key(name) == "item" else _innermost(inner)
                yield from (around | one for one in inside)
            return
    yield record
