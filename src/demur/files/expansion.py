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


class _Limit:
    def __init__(self, most: int, excess: str) -> None:
        self._left: float = most
        self._excess = excess

    def add(self, amount: float) -> None:
        self._left -= amount
        if self._left < 0:
            raise InputError(
                f"{self._excess}, the limit for a file of its size; "
                "delete any empty rows and columns, split it, or save it as .csv"
            )


class Expansion:
    """What one file has grown to so far."""

    def __init__(self, name: str, size: int) -> None:
        unpacked = min(max(UNPACKED_BYTES, BYTES_PER_BYTE * size), MAX_UNPACKED_BYTES)
        text = max(TEXT_BYTES, BYTES_PER_BYTE * size)
        cells, tags = max(CELLS, CELLS_PER_BYTE * size), max(TAGS, TAGS_PER_BYTE * size)
        self.unpacked = _Limit(unpacked, f"{name} unpacks to over {unpacked // 10**6:,} MB")
        self.text = _Limit(text, f"{name} repeats its values to over {text // 10**6:,} MB")
        self.cells = _Limit(cells, f"{name} spans more than {cells:,} cells")
        self.tags = _Limit(tags, f"{name} has more than {tags:,} XML tags")
