"""What a sample can do when the asked target is out of its reach."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from demur.calibration.tally import (
    Measure,
    ThresholdCounts,
    check_measure,
    checked_share,
    tally_sample,
)
from demur.calibration.walks import last_certified_row, passing_starts

MAX_MORE_LABELS = 10_000_000
# A few lucky answers at the very top would make every target look reachable.
MIN_ANSWERS_TO_PROJECT = 20


@dataclass(frozen=True)
class Shortfall:
    """The strictest target that the sample certifies, and the labels that the asked one needs."""

    best_risk: float | None
    best_coverage: float | None
    more_labels: int | None


def shortfall(
    scores: ArrayLike,
    correct: ArrayLike,
    *,
    max_risk: float,
    confidence: float = 0.9,
    measure: Measure = "risk",
) -> Shortfall:
    """Advice after a refusal. It is read off the sample, so it carries no guarantee itself.

    `best_risk` is the lowest of 0.001, 0.002, ... 0.999 that `certify` accepts. `more_labels` is 0
    when `max_risk` is accepted already, and None when no amount of labels looks enough.
    """
    max_risk = checked_share("max_risk", max_risk)
    confidence = checked_share("confidence", confidence)
    check_measure(measure)
    tally = tally_sample(scores, correct)
    more_labels = _more_labels(tally, max_risk, confidence, measure)
    # The starts move with the target, so acceptance is not monotone and bisection could miss.
    for thousandths in range(1, 1000):
        target = thousandths / 1000
        row = last_certified_row(tally, target, confidence, measure)
        if row is not None:
            return Shortfall(target, int(tally.answered[row]) / tally.questions, more_labels)
    return Shortfall(None, None, more_labels)


def _more_labels(
    tally: ThresholdCounts, max_risk: float, confidence: float, measure: Measure
) -> int | None:
    if passing_starts(tally, max_risk, confidence, measure):
        return 0
    first = np.searchsorted(tally.answered, min(MIN_ANSWERS_TO_PROJECT, tally.scored))
    credible = ThresholdCounts(
        tally.questions, tally.thresholds[first:], tally.answered[first:], tally.wrong[first:]
    )
    more = 1
    while more <= MAX_MORE_LABELS:
        if passing_starts(credible, max_risk, confidence, measure, 1 + more / tally.questions):
            return more
        more += 10 ** max(0, len(str(more)) - 2)  # the next number with two significant digits
    return None
