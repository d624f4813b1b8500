"""A pool from any system's scores: in a table, or in Python."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from demur.calibration.pool import Draw, Pool, row_keys
from demur.calibration.tally import checked_labels, checked_scores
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

    def ties(row: Row) -> tuple[str, ...]:
        question, id = " ".join(text(row, questions).casefold().split()), text(row, ids)
        asked = question and digest([question, *(text(row, column) for column in contexts)])
        return tuple(filter(None, [asked, id and f"id {id}"]))

    def keys(row: Row, place: int, score: float | None) -> tuple[str, ...]:
        id = text(row, ids)
        if text(row, questions):
            return row_keys(ties(row)[0], id or str(place), live=live)
        # Many files number their rows from 1.
        is_telling = id and len(f"{id}{score or 0:.12g}") >= _TELLING_LENGTH
        return row_keys([id, score], id, live=live) if is_telling else ()

    draws = []
    for place, row in enumerate(table):
        score = None if is_blank(row.values.get(scores)) else as_number(table, row, scores)
        grade = as_bool(table, row, grades) if grades else None
        if graded and score is not None and grade is None:
            # Leaving such rows out would certify on whichever rows happened to be graded.
            raise InputError(
                f"{table.where(row)}: it has a score and no grade; grade every scored row"
            )
        tied, group = ties(row), text(row, groups) or None
        asked, known_by = next(iter(tied), None), keys(row, place, score)
        draws.append(Draw(place, str(place), score, grade, asked, tied, group, keys=known_by))
    checked_scores(cast(ArrayLike, [draw.score for draw in draws]))
    return Pool(draws, f"the file {Path(table.name).name}", by=groups, live=live)


def pool_from_scores(
    scores: Iterable[float | None],
    correct: Iterable[bool | None] | None,
    groups: Iterable[object] | None,
    *,
    graded: bool,
) -> Pool:
    values = checked_scores(cast(ArrayLike, list(scores)))
    given = [None] * values.size if correct is None else list(correct)
    labels = checked_labels(values, cast(ArrayLike, given), complete=graded)
    named = [None] * values.size if groups is None else [tidy(one) or None for one in groups]
    if len(named) != values.size:
        raise InputError(f"there are {values.size} scores and {len(named)} groups; give one each")
    rows = zip(values.tolist(), labels.tolist(), named, strict=True)
    draws = [
        Draw(
            place,
            str(place),
            None if math.isnan(score) else score,
            None if math.isnan(label) else bool(label),
            group=group,
        )
        for place, (score, label, group) in enumerate(rows)
    ]
    return Pool(draws, YOUR_LABELS, by=None if groups is None else "group")
