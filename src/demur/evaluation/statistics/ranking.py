"""How well a score ranks right answers above wrong ones. Equal scores are never told apart, so the
order of the questions changes nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from demur.evaluation import SEED

Floats = NDArray[np.float64]
Ranks = NDArray[np.intp]

_RESAMPLES = 2_000
# Values resampled at once: this many stay in the processor's cache.
_BATCH_VALUES = 100_000


@dataclass(frozen=True)
class Curve:
    """One point for each distinct score, from the highest down: answer when score ≥ threshold."""

    thresholds: Floats
    coverage: Floats
    risk: Floats


def _ranked(scores: ArrayLike, correct: ArrayLike) -> tuple[Floats, Ranks, NDArray[np.bool_]]:
    """The distinct scores in rising order, each answer's place among them, and its grade."""
    values, grades = np.asarray(scores, dtype=float), np.asarray(correct, dtype=float)
    if values.ndim != 1 or values.shape != grades.shape or not np.isfinite(values + grades).all():
        raise ValueError("give one finite score and one grade for each answer")
    levels, ranks = np.unique(values, return_inverse=True)
    return levels, ranks, grades.astype(bool)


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
    _, ranks, grades = _ranked(scores, correct)
    if grades.all() or not grades.any():
        return None
    return float(_auroc(ranks[grades], ranks[~grades]))


def auroc_interval(
    scores: ArrayLike, correct: ArrayLike, confidence: float = 0.95
) -> tuple[float, float] | None:
    """A seeded percentile bootstrap, which resamples right and wrong answers apart. None with fewer
    than two of either."""
    _, ranks, grades = _ranked(scores, correct)
    if min(grades.sum(), (~grades).sum()) < 2:
        return None
    low, high = stats.bootstrap(
        (np.sort(ranks[grades]), np.sort(ranks[~grades])),
        _auroc,
        n_resamples=_RESAMPLES,
        batch=max(1, _BATCH_VALUES // len(ranks)),
        confidence_level=confidence,
        method="percentile",
        rng=np.random.default_rng(SEED),
    ).confidence_interval
    return float(low), float(high)


def _running_totals(scores: ArrayLike, correct: ArrayLike) -> tuple[Floats, Ranks, Ranks]:
    levels, ranks, grades = _ranked(scores, correct)
    answered = np.bincount(ranks, minlength=len(levels))[::-1].cumsum()
    wrong = np.bincount(ranks[~grades], minlength=len(levels))[::-1].cumsum()
    return levels[::-1], answered, wrong


def risk_coverage(scores: ArrayLike, correct: ArrayLike, total: int | None = None) -> Curve:
    """Coverage is a share of `total` questions, where some had no answer to score."""
    thresholds, answered, wrong = _running_totals(scores, correct)
    return Curve(thresholds, answered / (total or np.size(scores)), wrong / answered)


def risk_of_best(scores: ArrayLike, correct: ArrayLike) -> Floats:
    """The risk among the best 1, 2, 3... answers, on average over every order of the ties."""
    _, answered, wrong = _running_totals(scores, correct)
    best = np.arange(1, np.size(scores) + 1)
    risks: Floats = np.interp(best, [0, *answered], [0, *wrong]) / best
    return risks


def aurc(scores: ArrayLike, correct: ArrayLike) -> float | None:
    """The area under risk against coverage, over the answers given. Lower is better, and a score
    that is the same for all gets their error rate. None without answers."""
    risks = risk_of_best(scores, correct)
    return float(risks.mean()) if len(risks) else None
