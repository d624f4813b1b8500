"""How far a workbook or a Parquet file may grow when it is read.

Both store a repeat in next to no space, so a few bytes can stand for gigabytes. Each limit rises
with the file's size, since a large table of real data is also a large file.
"""

from demur.errors import InputError

MAX_UNPACKED_BYTES = 1_000_000_000
# What a file of any size may hold, and what a larger one may hold for each of its bytes.
UNPACKED_BYTES = 100_000_000
TEXT_BYTES = 1_000_000_000
BYTES_PER_BYTE = 500
CELLS, CELLS_PER_BYTE = 2_000_000, 100
TAGS, TAGS_PER_BYTE = 1_000_000, 10

_FOR_ITS_SIZE = "the limit for a file of its size"


class Expansion:
    """What one file has grown to so far."""

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._unpacked = self._text = self._tags = 0
        self._cells = 0.0
        self._most_unpacked = min(max(UNPACKED_BYTES, BYTES_PER_BYTE * size), MAX_UNPACKED_BYTES)
        self._most_text = max(TEXT_BYTES, BYTES_PER_BYTE * size)
        self._most_cells = max(CELLS, CELLS_PER_BYTE * size)
        self._most_tags = max(TAGS, TAGS_PER_BYTE * size)

    def add_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > self._most_unpacked:
            raise InputError(
                f"{self._name} unpacks to over {self._most_unpacked // 10**6:,} MB, "
                f"{_FOR_ITS_SIZE}; split it"
            )

    def add_text(self, size: int) -> None:
        self._text += size
        if self._text > self._most_text:
            raise InputError(
                f"{self._name} repeats its values to over {self._most_text // 10**6:,} MB, "
                f"{_FOR_ITS_SIZE}; split it"
            )

    def add_cells(self, count: float) -> None:
        self._cells += count
        if self._cells > self._most_cells:
            raise InputError(
                f"{self._name} spans more than {self._most_cells:,} cells, {_FOR_ITS_SIZE}; "
                "delete the empty rows and columns, or split it"
            )

    def add_tags(self, count: int) -> None:
        self._tags += count
        if self._tags > self._most_tags:
            raise InputError(
                f"{self._name} has more than {self._most_tags:,} XML tags for its cells and "
                f"styles, {_FOR_ITS_SIZE}; delete the empty rows and columns, or save it as .csv"
            )
