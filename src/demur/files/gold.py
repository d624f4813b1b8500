"""The gold answers of a question file."""

import re
from contextlib import suppress
from typing import Any

from demur.errors import InputError
from demur.files.cells import (
    as_texts,
    is_blank,
    refuse_sheet_errors,
    split_text,
    tidy,
    unpack,
    verdict_in,
)
from demur.files.choices import (
    Options,
    Readings,
    choose_way,
    gold_place,
    read_gold,
    stem_and_options,
)
from demur.files.question_columns import QuestionColumns
from demur.files.rows import Row, Table, name_key, shown

_EMPTY = "the gold answer is empty; fill it in, or remove the question"
_HAS_NO_ANSWER = ("is impossible", "unanswerable", "is unanswerable", "should abstain")


class Unanswerable:
    """Tells the questions that a file marks as having no answer, so that any is wrong."""

    def __init__(self, table: Table, gold: str | None) -> None:
        self._gold = gold
        self._marks = dict.fromkeys(table.find_all(*_HAS_NO_ANSWER), True)
        self._marks |= dict.fromkeys(table.find_all("answerable", "is answerable"), False)
        self._marks.pop(gold or "", None)

    def __call__(self, row: Row) -> bool:
        if any(verdict_in(row.values[column]) is mark for column, mark in self._marks.items()):
            return True
        # The Hub's SQuAD 2.0 has no mark but an empty list of texts.
        gold = unpack(row.cell(self._gold))
        if isinstance(gold, dict) and "answer_start" in gold:
            return gold.get("text") == []
        return gold == [] and self._gold == "answers.text"


def aliases(row: Row, roles: QuestionColumns) -> tuple[str, ...]:
    """What counts as right for an open question."""
    found: list[str] = []
    for column in filter(None, (roles.gold, roles.aliases)):
        value = row.values[column]
        texts = as_texts(value)
        if not isinstance(value, str) and any(text.startswith('{"') for text in texts):
            raise InputError("the gold answer is an object; give a text or a list of texts")
        # A plural name says that the cell is a list, as in TruthfulQA's "Correct Answers".
        if texts == (tidy(value),) and name_key(column).endswith(("answers", "aliases")):
            texts = tuple(split_text(texts[0].rstrip("; "), ";"))
        found += filter(None, texts)
    if not found:
        raise InputError(_EMPTY)
    refuse_sheet_errors(*found)
    return tuple(dict.fromkeys(found))


def references(cell: Any) -> tuple[str, ...]:
    """For a full answer, and maybe none. In a paragraph, a bar or a semicolon parts no aliases."""
    found = as_texts(cell) if isinstance(unpack(cell), list | dict) else (tidy(cell),)
    refuse_sheet_errors(*found)
    return tuple(filter(None, found))


def is_bare_letter(gold: tuple[str, ...], question: str) -> bool:
    """A gold letter whose option is not written into the question either."""
    if len(gold) != 1 or gold[0].upper() not in ("A", "B", "C", "D", "E"):
        return False
    return not re.search(rf"\b{gold[0]}[).:]", question, re.IGNORECASE)


class AnswerKey:
    """Whether a file gives gold answers, and the one way in which it names the right options."""

    def __init__(self, table: Table, roles: QuestionColumns, base: int | None) -> None:
        self._roles = roles
        self.is_given = False
        is_unanswerable, rows = Unanswerable(table, roles.gold), []
        for row in table:
            self.is_given |= not is_blank(row.cell(roles.gold))
            self.is_given |= not is_blank(row.cell(roles.gold_index))
            with suppress(InputError):  # it is reported with the file's other problems
                _, options = stem_and_options(row.values, roles.question, roles.options)
                self.is_given |= options.marked is not None
                if options.texts and not is_unanswerable(row):
                    rows.append(self._read(row, options)[1])
        self._base = 0 if base is None and name_key(roles.gold_index) == "goldindex" else base
        try:
            self._way = choose_way(rows, self._base, prefer_zero=roles.counts_from_zero)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None

    def place(self, row: Row, options: Options) -> int:
        roles = self._roles
        gold, readings = self._read(row, options)
        if (place := gold_place(readings, self._way)) is None:
            base = self._way if self._way in (0, 1) else self._base
            counting = "" if base is None else f", counting from {base} (see --index-base)"
            raise InputError(
                f"the gold answer {shown(gold)} is not among the options{counting}; "
                "give one option's letter or text"
            )
        # Beside an index or a mark, the gold column is a second key.
        if options.marked is not None or not is_blank(row.cell(roles.gold_index)):
            second = gold_place(read_gold(tidy(row.cell(roles.gold)), options))
            if second not in (None, place):
                raise InputError(
                    f"{shown(roles.gold_index or roles.options[0])} and {shown(roles.gold)} "
                    "name different options; choose with --gold-column, or correct one"
                )
        return place

    def _read(self, row: Row, options: Options) -> tuple[str, Readings]:
        """A row's key as it was typed, and what it could mean."""
        index, gold = row.cell(self._roles.gold_index), row.cell(self._roles.gold)
        if options.marked is not None:
            if len(options.marked) != 1:
                raise InputError(f"{len(options.marked)} options are marked right; mark one")
            return "", {"label": options.marked[0]}
        if not is_blank(index):
            readings = read_gold(tidy(index), options)
            return tidy(index), {way: at for way, at in readings.items() if way != "text"}
        if is_blank(gold):
            raise InputError(_EMPTY)
        return tidy(gold), read_gold(tidy(gold), options) or _read_aliases(gold, options)


def _read_aliases(gold: Any, options: Options) -> Readings:
    found = [read_gold(alias, options) for alias in as_texts(gold)]
    named = {place for place in map(gold_place, found) if place is not None}
    if len(named) > 1:
        raise InputError(f"the gold answer {shown(gold)} names several options; give one")
    return found[0] if len(found) == 1 else {"label": named.pop()} if named else {}
