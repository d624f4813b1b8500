"""What is wrong with a file's rows, gathered into one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from demur.errors import InputError
from demur.files.rows import Row, Table, shown

PROBLEMS_SHOWN = 5


class Problems:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._first_with_id: dict[str, int] = {}
        self.by_row: dict[int, str] = {}

    @contextmanager
    def of(self, row: Row, id: str) -> Iterator[None]:
        """Note what the block raises about this row, or else that its id is taken."""
        first = self._first_with_id.setdefault(id, row.number)
        try:
            yield
        except InputError as error:
            self.by_row[row.number] = str(error)
        else:
            if first != row.number:
                self.by_row[row.number] = (
                    f"the id {shown(id)} is also in {self._table.unit} {first}; "
                    "give each its own, or pass another --id-column"
                )

    def refuse_any(self) -> None:
        problems, name, unit = self.by_row, self._table.name, self._table.unit
        first = sorted(problems)[:PROBLEMS_SHOWN]
        listed = " | ".join(f"{unit} {number}: {problems[number]}" for number in first)
        more = f" | and {len(problems) - len(first):,} more" if len(problems) > len(first) else ""
        if len(problems) == 1:
            raise InputError(f"{name}, {listed}")
        if problems:
            raise InputError(f"{name} has problems in {len(problems):,} {unit}s: {listed}{more}")
