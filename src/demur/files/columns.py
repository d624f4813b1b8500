"""The one rule by which a column is found: take the only candidate, and stop at several."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from demur.errors import InputError
from demur.files.cells import as_text, has_value, tidy, unpack
from demur.files.layout import Layout, is_none
from demur.files.rows import Table, name_key, shown
from demur.files.turns import is_chat

# A sentence, or more words than a title has. Some scripts put no spaces between words.
_PROSE = re.compile(r"\b(?:\w++ ){2}\w++[.!?]\B|\b(?:[^\W\d]++,? ){10}|。|[^\x00-\x7f]{30}")


@dataclass(frozen=True)
class Role:
    """What a column can hold, and the names that such a column has."""

    what: str
    flag: str | None
    names: tuple[str, ...]
    # Names that can mean other things too. They count only in a file with none of the `names`.
    vague_names: tuple[str, ...] = ()
    # Columns that this reads alike in every row are one candidate.
    meaning: Callable[[Any], object] = tidy

    def __iter__(self) -> Iterator[str]:
        return iter(self.names + self.vague_names)


def _question_in(cell: Any) -> str:
    """`demur answer` writes a question's text beside the chat or the object that it came from."""
    value = unpack(cell)
    if is_chat(value) and isinstance(value[-1], dict):
        return tidy(value[-1].get("content"))
    return tidy(value.get("stem") if isinstance(value, dict) else cell)


QUESTION = Role(
    "the questions",
    "--question-column",
    (
        *("question", "question text", "questions", "problem", "query", "prompt", "stem"),
        *("input", "user input", "user query", "user question", "input question"),
    ),
    ("q", "text", "messages"),
    _question_in,
)
ANSWER = Role(
    "the answers",
    "--answer-column",
    (
        *("answer", "response", "actual output", "output", "prediction", "completion", "reply"),
        *("generation", "generated answer", "model answer", "llm answer", "app answer"),
        *("predicted answer", "actual answer", "model output", "model response"),
        *("demur answer", "input answer"),
    ),
    ("claim", "summary"),
)
ID = Role("the ids", "--id-column", ("id",), ("question id", "qid", "item id", "uid"))
# From the widest to the narrowest. A file often has several, and the widest is the category.
CATEGORY = ("category", "subject", "topic")


class Columns:
    """Gives each of a table's columns one role at most."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table = table
        self.taken: set[str | None] = set(table.find_all(*layout.columns))
        self._passed_over: set[str] = set()

    def free(self, names: Iterable[str]) -> list[str]:
        closed = self.taken | self._passed_over
        return [column for column in self.table.find_all(*names) if column not in closed]

    def find(self, role: Role, given: str | None = None) -> str | None:
        """The column that the role's flag has `given`, or else the only candidate, if any."""
        if is_none(given):
            return None
        if given:
            return self.table.require(given, remedy=f"give {role.flag} one of these")
        found = self.free(role.names) or self.free(role.vague_names)
        self.taken.update(found)
        return self._only_one(role, found) if len(found) > 1 else next(iter(found), None)

    def require(self, role: Role, given: str | None = None) -> str:
        remedy = f"name {role.what} with {role.flag}" if role.flag else f"add {role.what}"
        if column := self.find(role, given):
            return column
        raise self.table.lacks(role.names[0], remedy)

    def _only_one(self, role: Role, found: list[str]) -> str:
        table = self.table
        found = table.with_any(found, has_value) or found[:1]
        for row in table if len(found) > 1 else ():
            first, *others = (role.meaning(row.values[column]) for column in found)
            if any(other != first for other in others):
                remedy = f"choose with {role.flag}, or rename" if role.flag else "rename"
                raise InputError(
                    f"{table.name}: {role.what} could be in {' or '.join(map(shown, found))}, "
                    f"which differ in {table.unit} {row.number}; {remedy} all but one"
                )
        # A chat says more than its last message, though both ask the same.
        return max(found, key=lambda column: sum(len(as_text(row.values[column])) for row in table))

    def pass_over(self, names: Iterable[str], *, unless: Callable[[Any], object]) -> None:
        """Columns of these names are no candidates, unless one of their cells passes the test."""
        named = self.free(names)
        self._passed_over |= set(named) - set(self.table.with_any(named, unless))

    def refuse_unused(self, pattern: re.Pattern[str], what: str, remedy: str) -> None:
        """Stop at text under a name like `pattern`, which the model may be meant to see."""
        left = (column for column in self.table.columns if column not in self.taken)
        alike = [column for column in left if pattern.search(name_key(column))]
        if unused := self.table.with_any(alike, lambda cell: _PROSE.search(as_text(cell))):
            names = " or ".join(map(shown, unused))
            raise InputError(f"{self.table.name}: {names} may hold {what}; {remedy}")
