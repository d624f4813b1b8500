"""Question files, checked in full before any call is paid for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demur.core.question import Question
from demur.errors import InputError
from demur.files.cells import as_text, refuse_sheet_errors, tidy, unpack
from demur.files.choices import Options, options_in_cell, options_in_columns
from demur.files.columns import CATEGORY, EXPECTED, choose_columns
from demur.files.gold import AnswerKey, aliases, is_bare_letter
from demur.files.layout import Layout
from demur.files.rows import Row, Table, name_key, shown
from demur.files.table import read_table

PROBLEMS_SHOWN = 5
_NOT_A_QUESTION = re.compile(r"(?:grand |sub)?totals?:?|sum:?|```\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    question: Question
    # An open question's aliases.
    gold: tuple[str, ...] = ()
    # The place of the right option, from 0.
    gold_index: int | None = None
    category: str | None = None
    # The user's own columns, in order.
    row: dict[str, Any] = field(default_factory=dict)


class QuestionFile:
    """Items are made as they are iterated, so a large file costs little more than its bytes."""

    def __init__(self, table: Table, layout: Layout, *, labelled: bool) -> None:
        self.name = table.name
        self.columns = table.columns
        self._table = table
        self._labelled = labelled
        self._roles = choose_columns(table, layout, labelled=labelled)
        self.key_is_always_first = list(map(name_key, self._roles.options)) == ["mc1targets"]
        self._length, self._gold_places = self._check(AnswerKey(self._roles, layout.index_base))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        for position, row in enumerate(self._table, 1):
            question, _ = self._question(row, position)
            yield Item(
                question=question,
                gold=aliases(row, self._roles) if self._labelled and not question.options else (),
                gold_index=self._gold_places.get(row.number),
                category=self._category(row),
                row=row.values,
            )

    def _check(self, key: AnswerKey) -> tuple[int, dict[int, int]]:
        """Refuse a file with problems. Else count its questions and place its gold options."""
        problems: dict[int, str] = {}
        first_with_id: dict[str, int] = {}
        count = bare_letters = marked = 0
        for count, row in enumerate(self._table, 1):
            try:
                first = first_with_id.setdefault(id := self._id(row, count), row.number)
                question, options = self._question(row, count)
                marked += options.marked is not None
                if self._labelled and options.texts:
                    key.add(row, options)
                elif self._labelled:
                    bare_letters += is_bare_letter(aliases(row, self._roles), question.text)
                if first != row.number:
                    raise InputError(
                        f"the id {shown(id)} is also in {self._table.unit} {first}; "
                        "give each its own, or pass another --id-column"
                    )
            except InputError as error:
                problems[row.number] = str(error)
        if not count:
            raise InputError(f"{self.name} has no questions; add some below its header")
        if self._labelled and not (marked or self._roles.gold or self._roles.gold_index):
            self._table.require(
                "gold", remedy="name the column of right answers with --gold-column"
            )
        if bare_letters == count > 2:
            raise InputError(
                f"{self.name} has letters as gold answers but no options; "
                "name each option's column with --option-column"
            )
        try:
            places, unplaced = key.settle()
        except InputError as error:
            # The rows with problems may be the ones that would settle it.
            if not problems:
                raise InputError(f"{self.name}: {error}") from error
            places, unplaced = {}, {}
        if problems or unplaced:
            raise InputError(_summary(self._table, unplaced | problems))
        return count, places

    def _id(self, row: Row, position: int) -> str:
        return as_text(_cell(row, self._roles.id)).strip() or str(position)

    def _question(self, row: Row, position: int) -> tuple[Question, Options]:
        asked = row.values[self._roles.question]
        columns = self._roles.options
        if isinstance(asked, str) and asked.startswith(('{"', "{'")):
            asked = inner if isinstance(inner := unpack(asked), dict) and "stem" in inner else asked
        if isinstance(asked, dict) and "stem" in asked:
            asked, options = asked["stem"], options_in_cell(asked.get("choices"))
        elif len(columns) == 1:
            options = options_in_cell(row.values[columns[0]])
        else:
            options = options_in_columns(row.values, columns)
        if isinstance(asked, list | dict):
            raise InputError("the question is not text; name its column with --question-column")
        text = tidy(asked)
        if not text:
            held = shown(next(filter(None, map(tidy, row.values.values())), ""))
            raise InputError(f"the question beside {held} is empty; fill it in, or remove the row")
        if _NOT_A_QUESTION.fullmatch(text):
            raise InputError(f"{shown(text)} is not a question; remove the {self._table.unit}")
        refuse_sheet_errors(text)
        passages = _passages(_cell(row, self._roles.context))
        return Question(text, options.texts, passages, self._id(row, position)), options

    def _category(self, row: Row) -> str | None:
        if self._roles.category:
            return tidy(row.values[self._roles.category]) or None
        metadata = unpack(_cell(row, self._roles.metadata))
        found = map(metadata.get, CATEGORY) if isinstance(metadata, dict) else ()
        return next(filter(None, map(tidy, found)), None)


def read_questions(
    source: str | Path,
    layout: Layout = Layout(),  # noqa: B008 - frozen
    *,
    labelled: bool,
) -> QuestionFile:
    """Read and check a file of questions. Unless `labelled`, gold answers are only passed on."""
    table = read_table(source, layout, expected=EXPECTED)
    if {"question_id", "question_source", "search_results"} <= set(table.columns):
        table = _without_repeats(table)
    return QuestionFile(table, layout, labelled=labelled)


def _without_repeats(table: Table) -> Table:
    """The Hub's TriviaQA lists a question once for each source of evidence."""

    def rows() -> Iterator[Row]:
        seen: dict[str, int] = {}
        for row in table:
            if seen.setdefault(as_text(row.values["question_id"]), row.number) == row.number:
                yield row

    return Table(table.name, table.columns, rows, table.unit)


def _cell(row: Row, column: str | None) -> Any:
    return None if column is None else row.values[column]


def _passages(cell: Any) -> tuple[str, ...]:
    value = unpack(cell)
    listed = value if isinstance(value, list) else [cell]
    texts = (tidy(one.get("text", one) if isinstance(one, dict) else one) for one in listed)
    return tuple(filter(None, texts))


def _summary(table: Table, problems: dict[int, str]) -> str:
    first = sorted(problems)[:PROBLEMS_SHOWN]
    listed = " | ".join(f"{table.unit} {number}: {problems[number]}" for number in first)
    if len(problems) == 1:
        return f"{table.name}, {listed}"
    more = f" | and {len(problems) - len(first):,} more" if len(problems) > len(first) else ""
    return f"{table.name} has problems in {len(problems):,} {table.unit}s: {listed}{more}"
