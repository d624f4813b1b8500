"""A pool from any system's scores: in a table, or in Python."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from demur.calibration.pool import Draw, Pool, row_keys
from demur.errors import InputError, setting
from demur.evaluation.grading.labels import YOUR_LABELS
from demur.files.cells import as_bool, as_number, is_blank, tidy
from demur.files.columns import ID, QUESTION
from demur.files.layout import Layout
from demur.files.passages import CONTEXT
from demur.files.table import Row, read_table
from demur.stored import digest

# An id and a score that take this many characters will not meet again by chance.
_TELLING_LENGTH = 16


def pool_from_table(
    source: str | Path, layout: Layout, *, by: str | None, live: bool, graded: bool
) -> Pool:
    """Unless it must be `graded`, any grade may be missing."""
    table = read_table(source, layout, expected=("score", "correct"))
    scores = table.require("score")
    grades = table.require("correct") if graded else table.find("correct")
    groups = by and table.require(by, remedy=f"give {setting('by')} one of these")
    ids, questions = table.find(*ID, "sample id"), table.find(*QUESTION)
    contexts = table.find_all(*CONTEXT)

    def text(row: Row, column: str | None) -> str:
        return tidy(row.values[column]) if column else ""

    draws = []
    for place, row in enumerate(table):
        score = None if is_blank(row.values.get(scores)) else as_number(table, row, scores)
        grade = as_bool(table, row, grades) if grades else None
        if graded and score is not None and grade is None:
            # Leaving such rows out would certify on whichever rows happened to be graded.
            raise InputError(
                f"{table.where(row)}: it has a score and no grade; grade every scored row"
            )
        question, id = " ".join(text(row, questions).casefold().split()), text(row, ids)
        asked = question and digest([question, *(text(row, column) for column in contexts)])
        ties = tuple(filter(None, [asked, id and f"id {id}"]))
        keys: tuple[str, ...] = ()
        if asked:
            keys = row_keys(asked, id or str(place), live=live)
        # An id alone tells little, since many files number their rows from 1.
        elif id and len(f"{id}{score or 0:.12g}") >= _TELLING_LENGTH:
            keys = row_keys([id, score], id, live=live)
        first, group = next(iter(ties), None), text(row, groups) or None
        draws.append(Draw(place, str(place), score, grade, first, ties, group, keys=keys))
    _check_scores([draw.score for draw in draws])
    return Pool(draws, f"the file {Path(table.name).name}", by=groups, live=live)


def pool_from_scores(
    scores: Iterable[float | None],
    correct: Iterable[bool | None] | None,
    groups: Iterable[object] | None,
    *,
    graded: bool,
) -> Pool:
    values = _numbers("scores", scores)
    _check_scores(values)
    labels = [None] * len(values) if correct is None else _numbers("correct", correct)
    named = [None] * len(values) if groups is None else [tidy(one) or None for one in groups]
    for what, column in (("labels", labels), ("groups", named)):
        if len(column) != len(values):
            raise InputError(
                f"there are {len(values)} scores and {len(column)} {what}; give one each"
            )
    draws = []
    for place, (score, label, group) in enumerate(zip(values, labels, named, strict=True)):
        if score is not None and label not in (0, 1) and (graded or label is not None):
            raise InputError(
                f"label {place + 1} is neither true nor false; "
                "mark every scored question as one of them"
            )
        grade = None if label is None else bool(label)
        draws.append(Draw(place, str(place), score, grade, group=group))
    return Pool(draws, YOUR_LABELS, by=None if groups is None else "group")


def _numbers(name: str, values: Iterable[object]) -> list[float | None]:
    """NaN becomes None."""
    try:
        numbers = np.asarray(list(values), dtype=float).tolist()
        return [None if math.isnan(number) else number for number in numbers]
    except (TypeError, ValueError, OverflowError):
        problem = f"{name} is not a flat list of numbers; give one value for each question"
        raise InputError(problem) from None


def _check_scores(scores: list[float | None]) -> None:
    if not scores:
        raise InputError("there are no labelled questions; give at least one")
    for row, score in enumerate(scores, 1):
        if score is not None and math.isinf(score):
            raise InputError(f"score {row} is infinite; give a finite number, or none for a veto")
