"""The threshold with the lowest cost, given what a wrong answer and a referral each cost."""

import math
from dataclasses import dataclass
from numbers import Real

from numpy.typing import ArrayLike

from demur.calibration.tally import checked_share, tally_sample, upper_bound
from demur.errors import InputError


@dataclass(frozen=True)
class Cheapest:
    """A threshold (None: refer everything), its counts, and its cost for each question."""

    threshold: float | None
    questions: int
    answered: int
    wrong: int
    mean_cost: float
    cost_bound: float


def cheapest(
    scores: ArrayLike,
    correct: ArrayLike,
    *,
    wrong_cost: float,
    referral_cost: float,
    confidence: float = 0.9,
) -> Cheapest:
    """Minimise the sample's mean cost. A right answer is free, and a tie goes to fewer answers.

    `mean_cost` is optimistic, because the threshold was chosen to make it small. The true cost is
    at most `cost_bound` with probability `confidence`.
    """
    for name, cost in (("wrong_cost", wrong_cost), ("referral_cost", referral_cost)):
        if not isinstance(cost, Real) or not 0 <= cost < math.inf:
            raise InputError(f"{name} is {cost!r}; give a finite number, 0 or more")
    confidence = checked_share("confidence", confidence)
    wrong_cost, referral_cost = float(wrong_cost), float(referral_cost)
    tally = tally_sample(scores, correct)
    questions = tally.questions

    # Costs are relative to referring everything, so a tie with that comes out as exactly 0.
    extra = wrong_cost * tally.wrong - referral_cost * tally.answered
    if not (extra < 0).any():
        return Cheapest(None, questions, 0, 0, referral_cost, referral_cost)
    row = extra.argmin()
    answered, wrong = int(tally.answered[row]), int(tally.wrong[row])
    referred = questions - answered

    # A wrong answer and a referral both cost the lower amount; the costlier one adds the rest.
    # One test for each possible count of the two makes their bounds hold at all thresholds at once.
    level = (1 - confidence) / (2 * questions)
    dearer = wrong if wrong_cost > referral_cost else referred
    miss_rate, dearer_rate = upper_bound([wrong + referred, dearer], questions, level)
    lower_cost, higher_cost = sorted((wrong_cost, referral_cost))
    return Cheapest(
        threshold=float(tally.thresholds[row]),
        questions=questions,
        answered=answered,
        wrong=wrong,
        mean_cost=(wrong_cost * wrong + referral_cost * referred) / questions,
        cost_bound=float(lower_cost * miss_rate + (higher_cost - lower_cost) * dearer_rate),
    )
