"""Fixed-sequence walks down the thresholds. docs/reference/guarantee.md proves what is done here.

The proof lets a walk's start and level depend on the target, the confidence and the number of
scored questions. They must never depend on the labels or on the scores' values.
"""

import math
from typing import NamedTuple

import numpy as np

from demur.calibration.tally import Certificate, ThresholdCounts, lower_tail
from demur.calibration.target import Target

# These set the coverage, not the validity. The docs say how they were chosen.
MAIN_START_FACTOR = 0.8
MAIN_START_POWER = 0.75
MAIN_SHARE = 0.9
MIN_ERRORS_AT_SIDE_START = 5


class Walk(NamedTuple):
    """Begins at the highest threshold that answers `start` questions, and tests at `level`."""

    start: int
    level: float


def plan_walks(scored: int, target: Target) -> list[Walk]:
    """The walks for a sample of this size. Their levels add up to 1 - `confidence`."""
    budget, max_risk = target.level, target.limit
    if target.measure == "hr":
        return [lone_walk(scored, target)]

    # Extra walks cover two cases: errors among the top scores, and few errors above the main start.
    side_starts = []
    start = float(scored)
    while start * max_risk >= MIN_ERRORS_AT_SIDE_START:
        side_starts.append(math.ceil(start))
        start /= 2

    level = budget * MAIN_SHARE if side_starts else budget
    main = _main_walk(scored, max_risk, level)
    return [main, *(Walk(start, (budget - level) / len(side_starts)) for start in side_starts)]


def lone_walk(scored: int, target: Target) -> Walk:
    """One walk with the whole of 1 - `confidence`."""
    if target.measure == "hr":
        # W/N only grows as the threshold falls, so one walk from the top loses nothing.
        return Walk(1, target.level)
    return _main_walk(scored, target.limit, target.level)


def _main_walk(scored: int, max_risk: float, level: float) -> Walk:
    preferred = MAIN_START_FACTOR * (scored * max_risk) ** MAIN_START_POWER / max_risk
    fewest_that_can_pass = math.log(level) / math.log1p(-max_risk)
    return Walk(math.ceil(min(scored, max(preferred, fewest_that_can_pass))), level)


def passing_starts(
    tally: ThresholdCounts, target: Target, scale: float = 1
) -> list[tuple[int, float]]:
    """The first row and the level of each walk that passes its first test.

    `scale` multiplies every count, to project a larger sample with the same rates.
    """
    if tally.scored * scale < 1:
        return []
    walks = plan_walks(int(tally.scored * scale), target)
    starts = [min(math.ceil(walk.start / scale), tally.scored) for walk in walks]
    rows = np.searchsorted(tally.answered, starts)
    trials = tally.trials(target.measure)[rows]
    p_values = lower_tail(tally.wrong[rows] * scale, trials * scale, target.limit)
    return [
        (int(row), walk.level)
        for row, walk, p_value in zip(rows, walks, p_values, strict=True)
        if p_value <= walk.level
    ]


def certify(tally: ThresholdCounts, target: Target) -> Certificate | None:
    """The lowest threshold that any walk reaches without failing a test."""
    starts = passing_starts(tally, target)
    if not starts:
        return None
    p_values = lower_tail(tally.wrong, tally.trials(target.measure), target.limit)
    ends = []
    for row, level in starts:
        passed = np.logical_and.accumulate(p_values[row:] <= level)
        ends.append(row + int(passed.sum()) - 1)
    return tally.at(max(ends))
