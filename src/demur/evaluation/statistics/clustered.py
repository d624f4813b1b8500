"""Intervals for answers that share questions, and so are not independent draws."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from demur.evaluation import SEED
from demur.evaluation.statistics.intervals import Estimate, rate
from demur.evaluation.statistics.ranking import auroc

_RESAMPLES = 1_000


def clustered_rate(hits_and_groups: Iterable[tuple[bool, Hashable]]) -> Estimate:
    """The exact interval, at the number of independent draws that would be as precise.

    This is Korn and Graubard's method. Where nothing varies, each group counts as one draw.
    """
    if not (pairs := list(hits_and_groups)):
        return Estimate()
    hits, groups = zip(*pairs, strict=True)
    places = _places(groups)
    sizes, counts = np.bincount(places), np.bincount(places, weights=hits)
    share, number = counts.sum() / sizes.sum(), len(sizes)
    spread = ((counts - share * sizes) ** 2).sum() * number / max(number - 1, 1)
    draws = share * (1 - share) * len(hits) ** 2 / spread if spread else number
    draws = len(hits) if number == len(hits) else min(draws, len(hits))
    interval = rate(share * draws, draws)
    return Estimate(float(share), interval.low, interval.high)


def clustered_auroc(
    scores: Sequence[float], correct: Sequence[bool], groups: Sequence[Hashable]
) -> Estimate:
    """With a seeded percentile bootstrap that resamples whole groups."""
    value = auroc(scores, correct)
    places = _places(groups)
    if value is None or min(len(set(places[np.equal(correct, way)])) for way in (True, False)) < 2:
        return Estimate(value)
    ranks, right = np.unique(scores, return_inverse=True)[1], np.array(correct)
    number, found = places.max() + 1, []
    chance = np.random.default_rng(SEED)
    for _ in range(_RESAMPLES):
        weights = np.bincount(chance.integers(number, size=number), minlength=number)[places]
        good, bad = (np.bincount(ranks, weights * mask) for mask in (right, ~right))
        if pairs := good.sum() * bad.sum():
            found.append(good @ (bad.cumsum() - bad / 2) / pairs)
    return Estimate(value, *map(float, np.quantile(found, [0.025, 0.975])))


def _places(groups: Sequence[Hashable]) -> np.typing.NDArray[np.intp]:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(group, len(seen)) for group in groups], dtype=np.intp)
