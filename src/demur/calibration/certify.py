"""Thresholds with a finite-sample guarantee; docs/reference/guarantee.md has the argument.

A gate answers when score >= threshold. A score of None or NaN marks a question that no threshold
answers; it still counts as a question.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from demur.calibration.expected_cost import Cheapest, cheapest
from demur.calibration.tally import (
    Floats,
    Measure,
    check_measure,
    checked_share,
    tally_sample,
    upper_bound,
)
from demur.calibration.walks import last_certified_row

__all__ = [
    "BoundedCurve",
    "Certificate",
    "Cheapest",
    "Measure",
    "certify",
    "cheapest",
    "risk_curve",
]

MAX_CURVE_POINTS = 500


@dataclass(frozen=True)
class Certificate:
    """A certified threshold, and what it does on the calibration sample."""

    threshold: float
    questions: int
    answered: int
    wrong: int


@dataclass(frozen=True, eq=False)
class BoundedCurve:
    """Risk against coverage, highest threshold first. `upper` holds at one point at a time."""

    thresholds: Floats
    coverage: Floats
    risk: Floats
    upper: Floats


def certify(
    scores: ArrayLike,
    correct: ArrayLike,
    *,
    max_risk: float,
    confidence: float = 0.9,
    measure: Measure = "risk",
) -> Certificate | None:
    """The lowest threshold that can be certified, or None when the target is out of reach.

    For independent questions from one population, the chance of getting a threshold whose true
    `measure` exceeds `max_risk` is at most 1 - `confidence`.
    """
    max_risk = checked_share("max_risk", max_risk)
    confidence = checked_share("confidence", confidence)
    check_measure(measure)
    tally = tally_sample(scores, correct)
    row = last_certified_row(tally, max_risk, confidence, measure)
    if row is None:
        return None
    return Certificate(
        threshold=float(tally.thresholds[row]),
        questions=tally.questions,
        answered=int(tally.answered[row]),
        wrong=int(tally.wrong[row]),
    )


def risk_curve(
    scores: ArrayLike, correct: ArrayLike, *, confidence: float = 0.9, measure: Measure = "risk"
) -> BoundedCurve:
    """The observed `measure` and its exact binomial bound, for drawing and not for choosing."""
    confidence = checked_share("confidence", confidence)
    check_measure(measure)
    tally = tally_sample(scores, correct)
    size = tally.thresholds.size
    rows = np.linspace(0, size - 1, min(size, MAX_CURVE_POINTS)).round().astype(int)
    wrong, trials = tally.wrong[rows], tally.trials(measure)[rows]
    return BoundedCurve(
        thresholds=tally.thresholds[rows],
        coverage=tally.answered[rows] / tally.questions,
        risk=wrong / trials,
        upper=upper_bound(wrong, trials, 1 - confidence),
    )
