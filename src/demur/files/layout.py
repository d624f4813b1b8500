"""What a user can say about a file, where its own layout does not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demur.conversation.reading import AppLayout


def is_none(given: str | None) -> bool:
    """Whether a flag says, in place of a column's name, that the file has no such column."""
    return given is not None and given.lower() == "none"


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

    @property
    def columns(self) -> list[str]:
        named = (self.question, self.id, self.gold, self.context, self.answer, *self.options)
        return [name for name in named if name and not is_none(name)]
