"""The cells that can name a row's group, such as its product or its language."""

from collections.abc import Container, Mapping
from typing import Any

from demur.core.question import MAX_GROUP_CHARACTERS
from demur.files.cells import tidy
from demur.files.rows import name_key


def short_cells(row: Mapping[str, Any], taken: Container[str | None] = ()) -> dict[str, str]:
    texts = {
        column: tidy(cell)
        for column, cell in row.items()
        if column not in taken and not isinstance(cell, list | dict)
    }
    return {column: text for column, text in texts.items() if 0 < len(text) <= MAX_GROUP_CHARACTERS}


def cell_in(cells: Mapping[str, str], column: str) -> str | None:
    return {name_key(name): text for name, text in cells.items()}.get(name_key(column))
