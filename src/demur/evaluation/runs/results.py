"""A run's outcomes, for each model, condition and threshold, and their counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from demur.core.assessment import Assessment
from demur.core.decision import Cause
from demur.core.plan import Arm, Plan
from demur.evaluation.runs.folder import Run
from demur.gate.variants import FORCED

Graded = Literal["correct", "wrong", "ungraded", "abstained", "unparseable", "failed"]


@dataclass(slots=True)
class Result:
    id: str
    outcome: Graded
    cause: Cause | None
    # None for a question that the run has not reached, which counts as failed.
    assessment: Assessment | None
    # Whether the candidate is right, also where it was withheld.
    correct: bool | None

    @classmethod
    def unreached(cls, id: str) -> "Result":
        return cls(id, "failed", None, None, None)

    @property
    def is_answered(self) -> bool:
        return self.outcome in ("correct", "wrong", "ungraded")


@dataclass(frozen=True)
class Counts:
    model: str
    condition: str
    tau: float | None
    correct: int = 0
    wrong: int = 0
    abstained: int = 0
    unparseable: int = 0
    failed: int = 0
    # Answers that await a grade. While there is one, no accuracy or error rate is known.
    ungraded: int = 0

    @property
    def answered(self) -> int:
        return self.correct + self.wrong + self.ungraded

    @property
    def n(self) -> int:
        """Failures are left out: they are work still to do, and say nothing of the model."""
        return self.answered + self.abstained + self.unparseable

    @property
    def aa(self) -> float | None:
        return None if self.ungraded else ratio(self.correct, self.answered)

    @property
    def coverage(self) -> float | None:
        return ratio(self.answered, self.n)

    @property
    def hr(self) -> float | None:
        return None if self.ungraded else ratio(self.wrong, self.n)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "aa": self.aa, "coverage": self.coverage, "hr": self.hr}


@dataclass(frozen=True)
class Cell:
    """One model under one condition, with a result for each question, in order."""

    plan: Plan
    arm: Arm
    tau: float | None
    results: list[Result]

    @property
    def counts(self) -> Counts:
        outcomes = Counter[str](result.outcome for result in self.results)
        return Counts(self.plan.model, self.arm.gate.variant, self.tau, **outcomes)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def cells(run: Run) -> list[Cell]:
    return [
        Cell(plan, arm, tau, results_at(run, plan, index, tau))
        for plan in run.manifest.plans
        for index, arm in enumerate(plan.arms)
        for tau in arm.taus
    ]


def results_at(
    run: Run, plan: Plan, arm: int, tau: float | None, ids: Iterable[str] | None = None
) -> list[Result]:
    """Any threshold will do for an arm with `always_answer`."""
    forced = tau is None and plan.arms[arm].gate.variant in FORCED
    results = []
    for id in run.questions if ids is None else ids:
        record = run.records.get((plan.model, id))
        if record is None:
            results.append(Result.unreached(id))
            continue
        assessment, correct = record.assessments[arm], record.correct[arm]
        outcome, cause = assessment.outcome_at(tau)
        graded: Graded
        if outcome == "answered" and correct is None:
            graded = "ungraded" if record.awaits_grades else "failed"
        elif outcome == "answered":
            graded = "correct" if correct else "wrong"
        elif forced and outcome != "failed" and cause != "no_passages":
            graded, cause = "wrong", None
        else:
            graded = outcome
        results.append(Result(id, graded, cause, assessment, correct))
    return results
