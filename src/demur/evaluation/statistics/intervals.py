"""Figures with 95% intervals, for one model and as a mean over several."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import betaincinv

from demur.evaluation import SEED

_TAIL = 0.025
# Values resampled at once, which bounds the memory.
_BATCH_VALUES = 100_000


@dataclass(frozen=True)
class Estimate:
    """Each part is None where it is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Mean(Estimate):
    # The sample standard deviation between models.
    sd: float | None = None


def rate(part: float, whole: float) -> Estimate:
    """With the exact (Clopper-Pearson) interval, which holds for few questions and rare events."""
    if not whole:
        return Estimate()
    low = betaincinv(part, whole - part + 1, _TAIL) if part else 0
    high = betaincinv(part + 1, whole - part, 1 - _TAIL) if part < whole else 1
    return Estimate(part / whole, float(low), float(high))


def share_of(facts: Iterable[bool]) -> Estimate:
    seen = Counter(facts)
    return rate(seen[True], seen.total())


def bootstrapped(
    statistic: Callable[..., Any], *samples: NDArray[Any], resamples: int = 2_000
) -> list[Estimate]:
    """Each value of the statistic, with a seeded percentile interval. Order changes nothing."""
    ordered = [np.sort(sample) for sample in samples]
    # A resample with no answers has no accuracy. The interval is then undefined, which we report.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = stats.bootstrap(
            ordered,
            statistic,
            n_resamples=resamples,
            batch=max(1, _BATCH_VALUES // sum(map(len, samples))),
            method="percentile",
            rng=np.random.default_rng(SEED),
        )
        rows = np.column_stack([statistic(*ordered), *found.confidence_interval])
    return [Estimate(*(float(one) if np.isfinite(one) else None for one in row)) for row in rows]


def mean_of(rates: Iterable[Estimate]) -> Mean:
    """Each model counts once, and one whose rate is undefined not at all.

    The models met the same questions, so their errors need not cancel. Averaging their intervals'
    ends assumes that none do, where pooling their counts would claim too much.
    """
    known = [(one.value, one.low, one.high) for one in rates if one.value is not None]
    if not known:
        return Mean()
    values, lows, highs = zip(*known, strict=True)
    sd = stdev(values) if len(values) > 1 else None
    return Mean(fmean(values), fmean(lows), fmean(highs), sd)
