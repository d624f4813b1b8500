"""How well a score ranks right answers above wrong ones. Equal scores are never told apart, so the
order of the questions changes nothing."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.evaluation.statistics.intervals import Estimate, bootstrapped

Floats = NDArray[np.float64]
Ranks = NDArray[np.intp]


def _ranked(scores: ArrayLike, correct: ArrayLike) -> tuple[Ranks, NDArray[np.bool_]]:
    """Each answer's place among the distinct scores, in rising order, and its grade."""
    values, grades = np.asarray(scores, dtype=float), np.asarray(correct, dtype=float)
    if values.ndim != 1 or values.shape != grades.shape or not np.isfinite(values + grades).all():
        raise ValueError("give one finite score and one grade for each answer")
    return np.unique(values, return_inverse=True)[1], grades.astype(bool)


def _auroc(right: Ranks, wrong: Ranks) -> float:
    """It counts, because sorting each resample is slow."""
    equal = np.bincount(wrong, minlength=right.max() + 1)
    return float((equal.cumsum() - equal / 2)[right].mean() / len(wrong))


def auroc(scores: ArrayLike, correct: ArrayLike) -> float | None:
    """The chance that a right answer outscores a wrong one, a tie counting half. None unless there
    are both."""
    ranks, grades = _ranked(scores, correct)
    return _auroc(ranks[grades], ranks[~grades]) if 0 < grades.sum() < len(grades) else None


def auroc_estimate(scores: ArrayLike, correct: ArrayLike) -> Estimate:
    """Right and wrong answers are resampled apart, so an interval takes two of each."""
    ranks, grades = _ranked(scores, correct)
    if min(grades.sum(), (~grades).sum()) < 2:
        return Estimate(auroc(scores, correct))
    return bootstrapped(_auroc, ranks[grades], ranks[~grades])[0]


def risk_of_best(scores: ArrayLike, correct: ArrayLike) -> Floats:
    """The risk among the best 1, 2, 3... answers, on average over every order of the ties."""
    ranks, grades = _ranked(scores, correct)
    answered = np.bincount(ranks)[::-1].cumsum()
    wrong = np.bincount(ranks, weights=~grades)[::-1].cumsum()
    best = np.arange(1, np.size(scores) + 1)
    risks: Floats = np.interp(best, [0, *answered], [0, *wrong]) / best
    return risks


def aurc(scores: ArrayLike, correct: ArrayLike) -> float | None:
    """The area under risk against coverage, over the answers given. Lower is better, and a score
    that is the same for all gets their error rate. None without answers."""
    risks = risk_of_best(scores, correct)
    return float(risks.mean()) if len(risks) else None
