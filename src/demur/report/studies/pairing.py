"""Keeping comparisons fair where work is unfinished. Calls do not fail at random."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from demur.evaluation.runs.results import Cell, Counts, Result

# A few failed calls hardly move a model's rates, and should not cost it its place in the means.
_SHARE_FOR_THE_MEANS = 0.9


def on_shared_questions(cells: Sequence[Cell], leading: int) -> list[Cell]:
    """One model's cells, with only the questions that all of them finished.

    The first `leading` cells are the baseline and the gate. A cell is emptied if it would leave
    no shared question. A later cell is also emptied if it would leave fewer than half of theirs.
    """
    shared: set[str] = set()
    least, is_kept = 0.0, []
    for place, cell in enumerate(cells):
        if place == leading:
            least = len(shared) / 2
        finished = {one.id for one in cell.finished}
        left = shared & finished if shared else finished
        is_kept.append(bool(left) and len(left) >= least)
        if is_kept[-1]:
            shared = left
    return [
        _on_questions(cell, shared if kept else set())
        for cell, kept in zip(cells, is_kept, strict=True)
    ]


def _on_questions(cell: Cell, ids: set[str]) -> Cell:
    """The other questions count as not reached."""
    results = [one if one.id in ids else Result(one.example) for one in cell.results]
    return replace(cell, results=results)


def finished_enough(by_model: Mapping[str, Counts]) -> dict[str, Counts]:
    """The models that a mean may hold, since each weighs the same in it."""
    least = _SHARE_FOR_THE_MEANS * max(row.n for row in by_model.values())
    return {model: row for model, row in by_model.items() if row.n >= least}
