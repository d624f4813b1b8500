"""The gold answers of a question file."""

import re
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
from demur.files.choices import Options, Readings, choose_reading, gold_place, read_gold
from demur.files.question_columns import QuestionColumns
from demur.files.rows import Row, Table, name_key, shown

_EMPTY = "the gold answer is empty; fill it in, or remove the question"
_NO_READING = Readings(None, None, None, None)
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
    """Collects the gold answers of multiple-choice rows, then reads them all in one way."""

    def __init__(self, roles: QuestionColumns, base: int | None) -> None:
        self._roles = roles
        self._base = 0 if base is None and name_key(roles.gold_index) == "goldindex" else base
        self._golds: dict[int, tuple[str, Readings]] = {}
        # What the gold column says, in rows that also have an index or a mark.
        self._second_keys: dict[int, int | None] = {}

    def add(self, row: Row, options: Options) -> None:
        index, gold = row.cell(self._roles.gold_index), row.cell(self._roles.gold)
        if not is_blank(gold) and (options.marked is not None or not is_blank(index)):
            self._second_keys[row.number] = gold_place(read_gold(tidy(gold), options), "label")
        if options.marked is not None:
            if len(options.marked) != 1:
                raise InputError(f"{len(options.marked)} options are marked right; mark one")
            readings = _NO_READING._replace(label=options.marked[0])
        elif not is_blank(index):
            gold = index
            readings = read_gold(tidy(index), options)._replace(text=None)
        elif is_blank(gold):
            raise InputError(_EMPTY)
        else:
            readings = read_gold(tidy(gold), options)
            if readings == _NO_READING:
                readings = _read_aliases(gold, options)
        self._golds[row.number] = tidy(gold)[:50], readings

    def settle(self) -> tuple[dict[int, int], dict[int, str]]:
        """By row number: the place of each gold option, and the problem where there is none."""
        rows = [readings for _, readings in self._golds.values()]
        way = choose_reading(rows, self._base, prefer_zero=self._roles.counts_from_zero)
        base = {"from_zero": 0, "from_one": 1}.get(way, self._base)
        places, problems = {}, {}
        for number, (gold, readings) in self._golds.items():
            if (place := gold_place(readings, way)) is not None:
                places[number] = place
                if self._second_keys.get(number) not in (None, place):
                    first = self._roles.gold_index or self._roles.options[0]
                    problems[number] = (
                        f"{shown(first)} and {shown(self._roles.gold)} name different options; "
                        "choose with --gold-column, or correct one"
                    )
            elif base is not None and gold.isdigit():
                problems[number] = (
                    f"the gold index {gold} is not among the options, counting from {base}; "
                    "correct it, or pass --index-base"
                )
            else:
                problems[number] = (
                    f"the gold answer {shown(gold)} is not among the options; "
                    "give one option's letter or text"
                )
        return places, problems


def _read_aliases(gold: Any, options: Options) -> Readings:
    found = [read_gold(alias, options) for alias in as_texts(gold)]
    named = {gold_place(readings, "label") for readings in found} - {None}
    if len(named) > 1:
        raise InputError(f"the gold answer {shown(gold)} names several options; give one")
    if len(found) == 1:
        return found[0]
    return _NO_READING._replace(label=named.pop() if named else None)
