"""What the opening says of a gate beside its baseline. Both sides hold the same questions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isclose
from statistics import fmean

from demur.evaluation.runs.results import Counts
from demur.report.parts import ReportTable, Row
from demur.report.studies.study import Condition, Study
from demur.report.tables.rates import mean_rates, rates_of
from demur.report.wording import counted, percent

# Below this, a bootstrap over questions is too narrow to call a gain real.
_QUESTIONS_TO_JUDGE_BY = 30


def non_answers_apart(study: Study, row: Counts) -> Counts:
    """Recount a baseline's refusals and unreadable replies as unanswered, instead of wrong."""
    cell = study.cells.get((row.model, Condition.of(row)))
    outcomes = Counter(
        one.assessment.outcome_at(one.tau)[0]
        for one in (cell.results if cell else ())
        if one.outcome == "wrong"
    )
    refused, unreadable = outcomes["abstained"], outcomes["unparseable"]
    return replace(
        row,
        wrong=row.wrong - refused - unreadable,
        abstained=row.abstained + refused,
        unparseable=row.unparseable + unreadable,
    )


def non_answers(rows: Sequence[Counts], apart: Sequence[Counts]) -> str:
    """Name the refusals and unreadable replies that `rows` count as wrong, if there are any."""
    pairs = list(zip(rows, apart, strict=True))
    refused = sum(new.abstained - old.abstained for old, new in pairs)
    unreadable = sum(new.unparseable - old.unparseable for old, new in pairs)
    parts = [counted(refused, "refusal")] * bool(refused)
    replies = "reply" if unreadable == 1 else "replies"
    return " and ".join(parts + [f"{unreadable:,} unreadable {replies}"] * bool(unreadable))


def wrong_of_all(rows: Sequence[Counts]) -> float:
    return fmean(row.wrong / row.n for row in rows)


def exceeds(first: float, second: float) -> bool:
    return first > second and not isclose(first, second)


@dataclass(frozen=True)
class Comparison:
    """Each model's counts, with no gate and with it."""

    before: Sequence[Counts]
    after: Sequence[Counts]

    @property
    def rates(self) -> Row:
        pairs = zip(self.after, self.before, strict=True)
        return mean_rates([rates_of(row, old) for row, old in pairs])

    @property
    def is_worse(self) -> bool:
        return exceeds(wrong_of_all(self.after), wrong_of_all(self.before))

    def against_chance(self, tests: ReportTable | None = None) -> str:
        """Compare the gate with abstaining at random. `tests` must be of these same counts."""
        before, after = wrong_of_all(self.before), wrong_of_all(self.after)
        at_random = self.rates["random_hr"].value
        said = (
            f"abstaining just as often at random would leave {percent(at_random)} of the questions "
            f"with a wrong answer, against the gate's {percent(after)}"
        )
        if exceeds(after, at_random):
            return f"{said}, so the gate does worse than chance."
        if not exceeds(at_random, after):
            return f"{said}, so the gate does no better than chance."
        if exceeds(before, at_random):
            said += (
                f", so chance gives {(before - at_random) / (before - after):.0%} of the reduction"
            )
        return f"{said}. {self._evidence(tests) if tests else ''}".strip()

    def _evidence(self, tests: ReportTable) -> str:
        pairs = list(zip(self.before, self.after, strict=True))
        if len(pairs) > 1:
            better = sum((row.aa or 0) > (old.aa or 0) for old, row in pairs)
            return f"The gate is ahead of chance for {better} of the {len(pairs)} models."
        (gate,) = self.after
        for row in tests.rows:
            if (row["model"], row["condition"]) == (gate.model, Condition.of(gate)):
                # A bootstrap is too sure of a handful of differences; the exact test is not.
                differs = row["questions"] >= _QUESTIONS_TO_JUDGE_BY and row["mcnemar_p"] < 0.025
                if differs and (row["aa_increase"].low or 0) > 0:
                    return "The gate's lead over chance is too large to be luck, at 95% confidence."
                return f"On {counted(row['questions'], 'question')}, the gate's lead could be luck."
        return ""
