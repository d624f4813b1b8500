"""Files whose questions lie inside their records: SQuAD's articles, and OpenAI's items."""

from collections.abc import Iterator
from typing import Any

from demur.errors import InputError
from demur.files.cells import unpack
from demur.files.rows import Row, Table, name_key, shown
from demur.files.source import check_width

_HOLDERS = ("data", "paragraphs", "qas", "item")


def flattened(table: Table) -> Table:
    """A row for each innermost record, with the fields of those around it."""
    if not table.find_all(*_HOLDERS):
        return table

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for row in table:
            try:
                yield from ((row.number, record) for record in _innermost(row.values))
            except InputError as error:
                raise InputError(f"{table.where(row)}: {error}") from None

    blank: dict[str, Any] = {}
    last, shares_a_row = None, False
    for number, record in records():
        blank |= dict.fromkeys(record)
        check_width(table.name, len(blank))
        last, shares_a_row = number, shares_a_row or number == last
    if not blank:
        raise InputError(f"{table.name} has no questions; add some")

    def rows() -> Iterator[Row]:
        for position, (number, record) in enumerate(records(), 1):
            yield Row(position if shares_a_row else number, blank | record)

    return Table(table.name, list(blank), rows, "question" if shares_a_row else table.unit)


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
