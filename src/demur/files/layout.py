"""What a user can say about a file, where its own layout does not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from demur.errors import InputError

if TYPE_CHECKING:
    from demur.conversation.reading import AppLayout


@dataclass(frozen=True)
class Layout:
    encoding: str | None = None
    sheet: str | None = None
    # Column names.
    question: str | None = None
    id: str | None = None
    gold: str | None = None
    options: tuple[str, ...] = ()
    context: str | None = None
    # What a gold answer's index counts from: 0 or 1.
    index_base: int | None = None
    # The column of answers to check.
    answer: str | None = None
    # For rows that hold a whole chat request.
    app: "AppLayout | None" = None

    def __post_init__(self) -> None:
        if self.index_base not in (None, 0, 1):
            raise InputError(
                f"indexes cannot count from {self.index_base}; pass --index-base 0 or 1"
            )
