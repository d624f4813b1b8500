"""What the opening says of a gate beside its baseline. Both sides hold the same questions."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from statistics import fmean

from demur.evaluation.runs.results import Counts
from demur.report.parts import ReportTable
from demur.report.studies.study import Condition, Study
from demur.report.wording import counted, percent

# One for each model.
Rows = Sequence[Counts]
# Below this, a bootstrap over questions is too narrow to call a gain real.
_QUESTIONS_TO_JUDGE_BY = 30


def non_answers_apart(study: Study, rows: Rows) -> tuple[Rows, str]:
    """Recount a baseline's refusals and unreadable replies as unanswered, and name them."""
    apart = [
        replace(cell, results=[replace(one, is_forced=False) for one in cell.results]).counts
        for cell in study.cells_of(rows)
    ] or rows
    refused = sum(row.abstained for row in apart) - sum(row.abstained for row in rows)
    unreadable = sum(row.unparseable for row in apart) - sum(row.unparseable for row in rows)
    replies = f"{unreadable:,} unreadable {'reply' if unreadable == 1 else 'replies'}"
    names = [counted(refused, "refusal")] * bool(refused) + [replies] * bool(unreadable)
    return apart, " and ".join(names)


def wrong_of_all(rows: Rows) -> float:
    return fmean(row.wrong / row.n for row in rows)


def wrong_at_random(before: Rows, after: Rows) -> float:
    pairs = zip(before, after, strict=True)
    return fmean(old.wrong / old.answered * (row.answered / row.n) for old, row in pairs)


def exceeds(first: float, second: float) -> bool:
    return first > second and not isclose(first, second)


def against_chance(before: Rows, after: Rows, tests: ReportTable | None = None) -> str:
    """Compare the gate with abstaining at random. `tests` must be of these same counts."""
    ungated, gated = wrong_of_all(before), wrong_of_all(after)
    at_random = wrong_at_random(before, after)
    said = (
        f"abstaining just as often at random would leave {percent(at_random)} of the questions "
        f"with a wrong answer, against the gate's {percent(gated)}"
    )
    if not exceeds(at_random, gated):
        how = "worse" if exceeds(gated, at_random) else "no better"
        return f"{said}, so the gate does {how} than chance."
    if exceeds(ungated, at_random):
        said += (
            f", so chance gives {(ungated - at_random) / (ungated - gated):.0%} of the reduction"
        )
    return f"{said}. {_evidence(before, after, tests) if tests else ''}".strip()


def _evidence(before: Rows, after: Rows, tests: ReportTable) -> str:
    if len(after) > 1:
        better = sum((row.aa or 0) > (old.aa or 0) for old, row in zip(before, after, strict=True))
        return f"The gate is ahead of chance for {better} of the {len(after)} models."
    for row in tests.rows:
        if (row["model"], row["condition"]) == (after[0].model, Condition.of(after[0])):
            # A bootstrap is too sure of a handful of differences; the exact test is not.
            differs = row["questions"] >= _QUESTIONS_TO_JUDGE_BY and row["mcnemar_p"] < 0.025
            if differs and (row["aa_increase"].low or 0) > 0:
                return "The gate's lead over chance is too large to be luck, at 95% confidence."
            return f"On {counted(row['questions'], 'question')}, the gate's lead could be luck."
    return ""
