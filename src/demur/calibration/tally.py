"""A labelled sample as counts at each threshold, and exact binomial statistics of such counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, betainccinv

from demur.calibration.target import Measure

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


class Certificate(NamedTuple):
    """A certified threshold, and what it does on the sample."""

    threshold: float
    questions: int
    answered: int
    wrong: int


@dataclass(frozen=True)
class ThresholdCounts:
    """Each distinct score, highest first, with what a gate at that threshold does on the sample."""

    questions: int
    thresholds: Floats
    answered: Counts
    wrong: Counts

    @property
    def scored(self) -> int:
        """How many questions some threshold answers."""
        return int(self.answered[-1]) if self.answered.size else 0

    def trials(self, measure: Measure) -> Counts:
        """The measure's denominator at each threshold."""
        return self.answered if measure == "risk" else np.full_like(self.answered, self.questions)

    def at(self, row: int) -> Certificate:
        answered, wrong = int(self.answered[row]), int(self.wrong[row])
        return Certificate(float(self.thresholds[row]), self.questions, answered, wrong)


def tally_sample(scores: Sequence[float | None], correct: Sequence[bool | None]) -> ThresholdCounts:
    """A score of None or NaN marks a question that no threshold answers. It still counts."""
    values, labels = np.asarray(scores, dtype=float), np.asarray(correct, dtype=float)
    scored = ~np.isnan(values)
    distinct, position, sizes = np.unique(values[scored], return_inverse=True, return_counts=True)
    errors = np.bincount(position[labels[scored] == 0], minlength=distinct.size)
    return ThresholdCounts(values.size, distinct[::-1], sizes[::-1].cumsum(), errors[::-1].cumsum())


def lower_tail(events: ArrayLike, trials: ArrayLike, rate: float) -> Floats:
    """The chance of at most `events` in `trials` at `rate`: the p-value against a higher rate."""
    others = np.subtract(trials, events)
    return np.where(others > 0, betaincc(np.add(events, 1), others, rate), 1.0)


def upper_bound(events: ArrayLike, trials: ArrayLike, level: float) -> Floats:
    """The one-sided Clopper-Pearson bound on a rate, too low with chance at most `level`."""
    others = np.subtract(trials, events)
    return np.where(others > 0, betainccinv(np.add(events, 1), others, level), 1.0)
