"""Keeping comparisons fair where work is unfinished. Calls do not fail at random."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from demur.evaluation.runs.results import Cell, Counts, Result

# A few failed calls hardly move a model's rates, and should not cost it its place in the means.
_SHARE_FOR_THE_MEANS = 0.9


def on_shared_questions(cells: Sequence[Cell], leading: int) -> Iterator[Cell]:
    """One model's cells, with only the questions that all of them finished.

    The first `leading` cells are the baseline and the gate. A cell is emptied if it would leave
    no shared question. A later cell is also emptied if it would leave fewer than half of theirs.
    """
    shared: set[str] = set()
    least, kept = 0.0, set()
    for place, cell in enumerate(cells):
        if place == leading:
            least = len(shared) / 2
        finished = {one.id for one in cell.finished}
        left = shared & finished if shared else finished
        if left and len(left) >= least:
            shared = left
            kept.add(place)
    for place, cell in enumerate(cells):
        # The other questions count as not reached.
        ids = shared if place in kept else ()
        yield replace(cell, results=[r if r.id in ids else Result(r.example) for r in cell.results])


def finished_enough(by_model: Mapping[str, Counts]) -> dict[str, Counts]:
    """The models that a mean may hold, since each weighs the same in it."""
    least = _SHARE_FOR_THE_MEANS * max(row.n for row in by_model.values())
    return {model: row for model, row in by_model.items() if row.n >= least}
