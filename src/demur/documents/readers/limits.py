"""How large a document may be. Below these limits, reading takes time in proportion to its size."""

from demur.documents.document import UnreadableDocument

MAX_FILE_BYTES = 200_000_000
# Of HTML, or of a Word file's XML once unpacked. Its tree takes up to thirty times the memory.
MAX_MARKUP_BYTES = 50_000_000
MAX_PAGES = 10_000
MAX_CHARACTERS = 30_000_000
# In all of a file's tables. A merged cell counts once for each place that it covers.
MAX_CELLS = 1_000_000


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableDocument(f"it is larger than {MAX_FILE_BYTES // 10**6} MB; split it")


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise UnreadableDocument(f"it has more than {limit:,} {what}; split it")


class Allowance:
    """What one file has used. Merged cells repeat their text, so a small file can say a lot."""

    def __init__(self) -> None:
        self._characters = self._cells = 0

    def spend(self, characters: int = 0, cells: int = 0) -> None:
        self._characters += characters
        self._cells += cells
        check_limit(self._characters, MAX_CHARACTERS, "characters of text")
        check_limit(self._cells, MAX_CELLS, "table cells")
