"""`Demur.evaluate`: the same run as `demur eval`, for a gate that may hold Python objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.evaluation.conditions import listed, usual_plan
from demur.evaluation.datasets import Selection
from demur.evaluation.experiment import Design, opened
from demur.evaluation.runs.folder import Run
from demur.evaluation.runs.results import cells
from demur.evaluation.statistics.ranking import auroc
from demur.files.layout import Layout
from demur.gate.gate import Gate
from demur.models.own.opening import is_unnamed


@dataclass(frozen=True)
class Evaluation:
    """What `Demur.evaluate` measured.

    `run` is the folder, for `calibrate` and `demur report`. `conditions` has the counts and rates
    of the direct baseline and of the gate, as in `summary.json`. `auroc` gives, for the score and
    each recorded signal, the chance that a right answer outscores a wrong one. It is None unless
    there are answers of both kinds.

    >>> evaluation = Demur(Named("support-bot-3", my_model)).evaluate("labelled.csv", "run")
    >>> [(row["condition"], row["coverage"]) for row in evaluation.conditions]
    [('direct', 1.0), ('grounded', 1.0)]
    """

    run: Path
    conditions: list[dict[str, Any]]
    auroc: dict[str, float | None]


async def evaluate(
    gate: Gate, data: str, output: Path, compare: Sequence[str], limit: int | None
) -> Evaluation:
    if any(is_unnamed(model.name) for model in gate.models.values()):
        raise InputError(
            "a run must say which model it measured; give yours as Named('NAME', model)"
        )
    if limit is not None and limit < 1:
        raise InputError(f"limit is {limit}; give 1 or more")
    plan = usual_plan(gate, listed([compare] if isinstance(compare, str) else compare))
    design = Design(Selection(data, Layout(), limit, checks=gate.spec.checks), [(gate, plan)])
    async with opened(output, design) as experiment:
        await experiment.fill(design, None, lambda: None)
    run = experiment.run
    run.require_finished("The same call")
    return Evaluation(output, [cell.counts.as_json() for cell in cells(run)], _aurocs(run))


def _aurocs(run: Run) -> dict[str, float | None]:
    """Of the last arm, which is the gate's."""
    signal = run.manifest.plans[0].arms[-1].gate.signal
    graded: dict[str, list[tuple[float, bool]]] = {}
    for record in run.records.values():
        assessment, correct = record.assessments[-1], record.correct[-1]
        for name, value in {**assessment.recorded, signal: assessment.score}.items():
            if value is not None and correct is not None:
                graded.setdefault(name, []).append((value, correct))
    return {name: auroc(*zip(*pairs, strict=True)) for name, pairs in graded.items()}
