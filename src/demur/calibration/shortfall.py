"""Advice after a refusal. It is read off the sample, and promises nothing itself."""

from bisect import bisect_left

import numpy as np

from demur.calibration.shares import LATER_TARGETS
from demur.calibration.tally import ThresholdCounts
from demur.calibration.target import Target
from demur.calibration.walks import certify, passing_starts

# The numbers with two significant digits, up to ten million.
_SIZES = sorted({digits * 10**zeros for digits in range(1, 101) for zeros in range(6)})
# A few lucky answers at the very top would make every target look reachable.
MIN_ANSWERS_TO_PROJECT = 20


def best_target(tally: ThresholdCounts, target: Target) -> tuple[float, float] | None:
    """The lowest later target that passes at this one's confidence, and the share it answers."""
    for limit in LATER_TARGETS:
        if found := certify(tally, target.with_limit(limit)):
            return limit, found.answered / found.questions
    return None


def labels_needed(tally: ThresholdCounts, target: Target) -> int | None:
    """The size of a sample that would pass with exactly these rates, if any would."""
    first = np.searchsorted(tally.answered, min(MIN_ANSWERS_TO_PROJECT, tally.scored))
    credible = ThresholdCounts(
        tally.questions, tally.thresholds[first:], tally.answered[first:], tally.wrong[first:]
    )

    def passes(size: int) -> bool:
        return bool(passing_starts(credible, target, size / tally.questions))

    place = bisect_left(_SIZES, True, key=passes)
    return _SIZES[place] if place < len(_SIZES) else None
