"""From scores and grades to a policy, or to the reason why there is none."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from demur.calibration.certify import Measure, certify, cheapest, shortfall
from demur.errors import DemurError, InputError, setting
from demur.gate.policy import Evidence, Policy


class OutOfReach(DemurError):
    """No threshold can be certified for the target, on these labels.

    `best_risk` is the lowest target that they do certify, and `more_labels` about how many more
    would give an even chance of yours. Either may be None.

    >>> try:
    ...     calibrate([0.9] * 20, [True] * 20, max_risk=0.01)
    ... except OutOfReach as error:
    ...     error.best_risk > 0.01
    True
    """

    def __init__(
        self, message: str, best_risk: float | None = None, more_labels: int | None = None
    ) -> None:
        super().__init__(message)
        self.best_risk = best_risk
        self.more_labels = more_labels


@dataclass(frozen=True)
class Target:
    max_risk: float | None = None
    max_hr: float | None = None
    wrong_cost: float | None = None
    referral_cost: float | None = None
    confidence: float = 0.9

    def __post_init__(self) -> None:
        costs = [cost for cost in (self.wrong_cost, self.referral_cost) if cost is not None]
        modes = (self.max_risk is not None) + (self.max_hr is not None) + bool(costs)
        if modes != 1 or len(costs) == 1:
            raise InputError(
                f"give one target: {setting('max_risk')}, or {setting('max_hr')}, "
                f"or {setting('wrong_cost')} with {setting('referral_cost')}"
            )

    @property
    def measure(self) -> Measure:
        return "risk" if self.max_hr is None else "hr"

    @property
    def limit(self) -> float | None:
        return self.max_hr if self.max_risk is None else self.max_risk


def policy_for(scores: ArrayLike, correct: ArrayLike, target: Target, graded_by: str) -> Policy:
    measure: Literal["risk", "hr", "cost"]
    if target.limit is not None:
        found = certify(
            scores,
            correct,
            max_risk=target.limit,
            confidence=target.confidence,
            measure=target.measure,
        )
        if found is None:
            raise _out_of_reach(scores, correct, target, target.limit)
        threshold, bound, measure = found.threshold, target.limit, target.measure
        counts = {"questions": found.questions, "answered": found.answered, "wrong": found.wrong}
    else:
        best = cheapest(
            scores,
            correct,
            wrong_cost=target.wrong_cost or 0.0,
            referral_cost=target.referral_cost or 0.0,
            confidence=target.confidence,
        )
        if best.threshold is None:
            raise OutOfReach("referring every question costs less than answering at any threshold")
        threshold, bound, measure = best.threshold, best.cost_bound, "cost"
        counts = {"questions": best.questions, "answered": best.answered, "wrong": best.wrong}
    evidence = Evidence(
        measure=measure,
        bound=bound,
        confidence=target.confidence,
        wrong_cost=target.wrong_cost,
        referral_cost=target.referral_cost,
        graded_by=graded_by,
        **counts,
    )
    return Policy(threshold=threshold, promise=_promise(evidence), evidence=evidence)


def percent(share: float) -> str:
    return f"{share * 100:.4g}%"


def _promise(evidence: Evidence) -> str:
    claims = {
        "risk": f"at most {percent(evidence.bound)} of the answers given are wrong",
        "hr": f"at most {percent(evidence.bound)} of all questions get a wrong answer",
        "cost": f"a question costs at most {evidence.bound:.4g} on average",
    }
    return (
        f"With {percent(evidence.confidence)} confidence, {claims[evidence.measure]}, on questions "
        f"like these {evidence.questions:,} as graded by {evidence.graded_by}, and about "
        f"{evidence.answered / evidence.questions:.0%} of questions get an answer."
    )


def promise_of_support(evidence: Evidence) -> str:
    """For a gate that checks given answers."""
    share, flaw = f"at most {percent(evidence.bound)} of", "hold an unsupported sentence"
    claims = {
        "risk": f"{share} released answers {flaw}",
        "hr": f"{share} all answers are released and {flaw}",
        "cost": f"an answer costs at most {evidence.bound:.4g} on average",
    }
    return (
        f"With {percent(evidence.confidence)} confidence, {claims[evidence.measure]}, on answers "
        f"to questions like these {evidence.questions:,} as judged by {evidence.graded_by}, and "
        f"about {evidence.answered / evidence.questions:.0%} of answers are released. Supported "
        "by the sources is not the same as true, or as complete."
    )


def _out_of_reach(
    scores: ArrayLike, correct: ArrayLike, target: Target, limit: float
) -> OutOfReach:
    gap = shortfall(
        scores, correct, max_risk=limit, confidence=target.confidence, measure=target.measure
    )
    best = "No target can be certified on these labels"
    if gap.best_risk is not None:
        best = (
            f"The best that these labels certify is {percent(gap.best_risk)}, answering "
            f"{gap.best_coverage or 0:.0%} of questions (for a target picked now, use fresh labels)"
        )
    more = "More labels are unlikely to help: the score must tell right from wrong better"
    if gap.more_labels is not None:
        more = (
            f"About {gap.more_labels:,} more labels would give an even chance of {percent(limit)}"
        )
    return OutOfReach(
        f"{percent(limit)} wrong is out of reach at {percent(target.confidence)} confidence. "
        f"{best}. {more}.",
        gap.best_risk,
        gap.more_labels,
    )
