"""A labelled sample as counts at each threshold, and exact binomial statistics of such counts."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, betainccinv

from demur.errors import InputError

Measure = Literal["risk", "hr"]
"""`risk` is wrong answers among answers, W/(C+W); `hr` is wrong answers among questions, W/N."""

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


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
        if measure == "risk":
            return self.answered
        return np.broadcast_to(np.int64(self.questions), self.answered.shape)


def tally_sample(scores: ArrayLike, correct: ArrayLike) -> ThresholdCounts:
    """Check a sample and count it. A question without a score needs no label."""
    values = checked_scores(scores)
    labels, scored = checked_labels(values, correct), ~np.isnan(values)
    distinct, position, sizes = np.unique(values[scored], return_inverse=True, return_counts=True)
    errors = np.bincount(position[labels[scored] == 0], minlength=distinct.size)
    return ThresholdCounts(values.size, distinct[::-1], sizes[::-1].cumsum(), errors[::-1].cumsum())


def checked_scores(scores: ArrayLike) -> Floats:
    values = _column("scores", scores)
    if values.size == 0:
        raise InputError("there are no labelled questions; give at least one")
    if np.isinf(values).any():
        row = np.isinf(values).argmax() + 1
        raise InputError(f"score {row} is infinite; give a finite number, or none for a veto")
    return values


def checked_labels(scores: Floats, correct: ArrayLike, *, complete: bool = True) -> Floats:
    """Unless they must be `complete`, any may be missing."""
    labels = _column("correct", correct)
    if scores.size != labels.size:
        raise InputError(
            f"there are {scores.size} scores and {labels.size} labels; give one label a score"
        )
    needed = ~np.isnan(scores) & (complete | ~np.isnan(labels))
    unlabelled = needed & (labels != 0) & (labels != 1)
    if unlabelled.any():
        raise InputError(
            f"label {unlabelled.argmax() + 1} is neither true nor false; "
            "mark every scored question as one of them"
        )
    return labels


def checked_share(name: str, value: float) -> float:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"{name} is {value!r}; give a number between 0 and 1, both excluded")
    return float(value)


def check_measure(measure: str) -> None:
    """Refuse an unknown measure."""
    if measure not in get_args(Measure):
        raise InputError(f"the measure is {measure!r}; give 'risk' or 'hr'")


def lower_tail(events: ArrayLike, trials: ArrayLike, rate: float) -> Floats:
    """The chance of at most `events` in `trials` at `rate`: the p-value against a higher rate."""
    others = np.subtract(trials, events)
    return np.where(others > 0, betaincc(np.add(events, 1), others, rate), 1.0)


def upper_bound(events: ArrayLike, trials: ArrayLike, level: float) -> Floats:
    """The one-sided Clopper-Pearson bound on a rate, too low with chance at most `level`."""
    others = np.subtract(trials, events)
    return np.where(others > 0, betainccinv(np.add(events, 1), others, level), 1.0)


def _column(name: str, values: ArrayLike) -> Floats:
    problem = f"{name} is not a flat list of numbers; give one value for each question"
    try:
        column = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(problem) from None
    if column.ndim != 1:
        raise InputError(problem)
    return column
