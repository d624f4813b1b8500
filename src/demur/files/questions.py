"""Question files, checked in full before any call is paid for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.files.cells import as_text, as_texts, is_blank, split_text, tidy, unpack
from demur.files.choices import (
    Options,
    Readings,
    choose_reading,
    gold_place,
    options_in_cell,
    options_in_columns,
    read_gold,
)
from demur.files.columns import CATEGORY, EXPECTED, choose_columns
from demur.files.layout import Layout
from demur.files.rows import Row, Table, name_key, shown
from demur.files.table import read_table
from demur.method.question import Question

PROBLEMS_SHOWN = 5
_NOT_A_QUESTION = re.compile(r"(?:grand |sub)?totals?:?|sum:?|```\w*", re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")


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
        self._gold_places: dict[int, int] = {}
        self._length = self._check(layout.index_base)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        for position, row in enumerate(self._table, 1):
            question, _ = self._question(row, position)
            yield Item(
                question=question,
                gold=self._aliases(row) if self._labelled and not question.options else (),
                gold_index=self._gold_places.get(row.number),
                category=self._category(row),
                row=row.values,
            )

    def _check(self, base: int | None) -> int:
        """Refuse a file with problems, settle each gold option, and count the questions."""
        unit = self._table.unit
        problems: dict[int, str] = {}
        first_with_id: dict[str, int] = {}
        golds: dict[int, tuple[str, Readings]] = {}
        position = bare_letters = 0
        for position, row in enumerate(self._table, 1):
            try:
                first = first_with_id.setdefault(id := self._id(row, position), row.number)
                if first != row.number:
                    raise InputError(
                        f"the id {shown(id)} is also in {unit} {first}; "
                        "give each its own, or pass another --id-column"
                    )
                question, options = self._question(row, position)
                if self._labelled and options.texts:
                    golds[row.number] = self._readings(row, options)
                elif self._labelled:
                    bare_letters += _is_bare_letter(self._aliases(row), question.text)
            except _FileError as error:
                raise InputError(str(error)) from error
            except InputError as error:
                problems[row.number] = str(error)
        if not position:
            raise InputError(f"{self.name} has no questions; add some below its header")
        if bare_letters == position > 2:
            raise InputError(
                f"{self.name} has letters as gold answers but no options; "
                "name each option's column with --option-column"
            )
        try:
            problems |= self._settle(golds, base)
        except InputError as error:
            if not problems:
                raise InputError(f"{self.name}: {error}") from error
        if problems:
            raise InputError(_summary(self.name, unit, problems))
        return position

    def _settle(self, golds: dict[int, tuple[str, Readings]], base: int | None) -> dict[int, str]:
        if base not in (None, 0, 1):
            raise InputError(f"--index-base {base} is not possible; give 0 or 1")
        if base is None and name_key(self._roles.gold_index) == "goldindex":
            base = 0
        rows = [readings for _, readings in golds.values()]
        way = choose_reading(rows, base, prefer_zero=self._roles.counts_from_zero)
        counting = {"from_zero": 0, "from_one": 1}.get(way)
        problems = {}
        for number, (gold, readings) in golds.items():
            if (place := gold_place(readings, way)) is not None:
                self._gold_places[number] = place
            elif counting is not None and gold.isdigit():
                problems[number] = (
                    f"the gold index {gold} is not among the options, counting from {counting}; "
                    "correct it, or pass --index-base"
                )
            else:
                problems[number] = (
                    f"the gold answer {shown(gold)} is not among the options; "
                    "give one option's letter or text"
                )
        return problems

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
        if _NOT_A_QUESTION.fullmatch(text):
            raise InputError(f"{shown(text)} is not a question; remove the {self._table.unit}")
        _refuse_sheet_errors(text)
        passages = _passages(_cell(row, self._roles.context))
        return Question(text, options.texts, passages, self._id(row, position)), options

    def _gold(self, row: Row, *columns: str | None) -> Any:
        if not any(columns):
            present = ", ".join(map(shown, self.columns[:12]))
            raise _FileError(
                f"{self.name} has no column of gold answers (it has {present}); "
                "name it with --gold-column"
            )
        for column in columns:
            if not is_blank(value := _cell(row, column)):
                return value
        raise InputError(f"the gold answer is empty; fill it in, or remove the {self._table.unit}")

    def _aliases(self, row: Row) -> tuple[str, ...]:
        roles = self._roles
        if roles.gold_index and not roles.gold:
            raise InputError("there is a gold index but no options; add them, or a gold column")
        aliases: list[str] = []
        for column in filter(None, (roles.gold, roles.aliases)):
            value = row.values[column]
            texts = as_texts(value)
            if texts and texts[0].startswith("{") and not isinstance(value, str):
                raise InputError("the gold answer is an object; give a text or a list of texts")
            # A plural name says that the cell is a list, as in TruthfulQA's "Correct Answers".
            if texts == (tidy(value),) and name_key(column).endswith(("answers", "aliases")):
                texts = tuple(split_text(texts[0].rstrip("; "), ";"))
            aliases += filter(None, texts)
        if not aliases:
            self._gold(row, roles.gold)
            raise InputError("the gold answer holds no text; fill it in")
        _refuse_sheet_errors(*aliases)
        return tuple(dict.fromkeys(aliases))

    def _readings(self, row: Row, options: Options) -> tuple[str, Readings]:
        if options.marked is not None:
            if len(options.marked) != 1:
                raise InputError(f"{len(options.marked)} options are marked right; mark one")
            return "", Readings(options.marked[0], None, None, None)
        value = self._gold(row, self._roles.gold_index, self._roles.gold)
        gold = tidy(value)
        readings = read_gold(gold, options)
        if not is_blank(_cell(row, self._roles.gold_index)):
            return gold[:50], readings._replace(label=None, text=None)
        if readings == (None,) * 4:
            found = {read_gold(alias, options) for alias in as_texts(value)} - {readings}
            if len({gold_place(one, "label") for one in found}) > 1 or (
                len(found) > 1 and all(gold_place(one, "label") is None for one in found)
            ):
                raise InputError(f"the gold answer {shown(gold)} names several options; give one")
            readings = next(iter(found), readings)
        return gold[:50], readings

    def _category(self, row: Row) -> str | None:
        if self._roles.category:
            return tidy(row.values[self._roles.category]) or None
        metadata = unpack(_cell(row, self._roles.metadata))
        found = map(metadata.get, CATEGORY) if isinstance(metadata, dict) else ()
        return next(filter(None, map(tidy, found)), None)


class _FileError(Exception):
    """A problem that one row shows and the whole file has."""


def read_questions(
    source: str | Path,
    layout: Layout = Layout(),  # noqa: B008 - frozen
    *,
    labelled: bool,
) -> QuestionFile:
    """Read and check a file of questions. Unless `labelled`, gold answers are only passed on."""
    return QuestionFile(read_table(source, layout, expected=EXPECTED), layout, labelled=labelled)


def _cell(row: Row, column: str | None) -> Any:
    return None if column is None else row.values[column]


def _passages(cell: Any) -> tuple[str, ...]:
    value = unpack(cell)
    listed = value if isinstance(value, list) else [cell]
    texts = (tidy(one.get("text", one) if isinstance(one, dict) else one) for one in listed)
    return tuple(filter(None, texts))


def _is_bare_letter(gold: tuple[str, ...], question: str) -> bool:
    """A gold letter whose option is not written into the question either."""
    if len(gold) != 1 or len(gold[0]) != 1 or gold[0].upper() not in "ABCDE":
        return False
    return not re.search(rf"\b{gold[0]}[).:]", question, re.IGNORECASE)


def _refuse_sheet_errors(*texts: str) -> None:
    for text in filter(_SHEET_ERROR.fullmatch, texts):
        raise InputError(f"{text} is a spreadsheet's error; correct the cell's formula")


def _summary(name: str, unit: str, problems: dict[int, str]) -> str:
    listed = [
        f"{unit} {number}: {problems[number]}" for number in sorted(problems)[:PROBLEMS_SHOWN]
    ]
    if len(problems) == 1:
        return f"{name}, {listed[0]}"
    rest = len(problems) - len(listed)
    more = f" | and {rest:,} more" if rest else ""
    return f"{name} has problems in {len(problems):,} {unit}s: {' | '.join(listed)}{more}"
