"""How well a score ranks right answers above wrong ones. Equal scores are never told apart, so the
order of the questions changes nothing."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from demur.evaluation import SEED

Floats = NDArray[np.float64]
Ranks = NDArray[np.intp]

_RESAMPLES = 2_000
# Values resampled at once: this many stay in the processor's cache.
_BATCH_VALUES = 100_000


def _ranked(scores: ArrayLike, correct: ArrayLike) -> tuple[Ranks, NDArray[np.bool_]]:
    """Each answer's place among the distinct scores, in rising order, and its grade."""
    values, grades = np.asarray(scores, dtype=float), np.asarray(correct, dtype=float)
    if values.ndim != 1 or values.shape != grades.shape or not np.isfinite(values + grades).all():
        raise ValueError("give one finite score and one grade for each answer")
    return np.unique(values, return_inverse=True)[1], grades.astype(bool)


def _auroc(right: Ranks, wrong: Ranks, axis: int = -1) -> Floats:
    """For each row of ranks. It counts, because sorting each resample is slow."""
    rows = right.shape[:-1]
    right, wrong = np.atleast_2d(right, wrong)
    levels = max(right.max(), wrong.max()) + 1
    offsets = levels * np.arange(len(right))[:, None]
    equal = np.bincount((wrong + offsets).ravel(), minlength=levels * len(right))
    equal = equal.reshape(-1, levels)
    beaten = (equal.cumsum(axis) - equal / 2).ravel()
    shares: Floats = beaten[right + offsets].mean(axis) / wrong.shape[axis]
    return shares.reshape(rows)


def auroc(scores: ArrayLike, correct: ArrayLike) -> float | None:
    """The chance that a right answer outscores a wrong one, a tie counting half. None unless there
    are both."""
    ranks, grades = _ranked(scores, correct)
    if grades.all() or not grades.any():
        return None
    return float(_auroc(ranks[grades], ranks[~grades]))


def auroc_interval(scores: ArrayLike, correct: ArrayLike) -> tuple[float, float] | None:
    """A seeded 95% percentile bootstrap, which resamples right and wrong answers apart. None with
    fewer than two of either."""
    ranks, grades = _ranked(scores, correct)
    if min(grades.sum(), (~grades).sum()) < 2:
        return None
    low, high = stats.bootstrap(
        (np.sort(ranks[grades]), np.sort(ranks[~grades])),
        _auroc,
        n_resamples=_RESAMPLES,
        batch=max(1, _BATCH_VALUES // len(ranks)),
        method="percentile",
        rng=np.random.default_rng(SEED),
    ).confidence_interval
    return float(low), float(high)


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
