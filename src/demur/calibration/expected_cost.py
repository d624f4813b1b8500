"""The threshold with the lowest cost, given what a wrong answer and a referral each cost."""

from demur.calibration.tally import Certificate, ThresholdCounts, upper_bound
from demur.calibration.target import Target


def cheapest(tally: ThresholdCounts, target: Target) -> tuple[Certificate, float] | None:
    """The threshold with the sample's lowest mean cost, and a bound on its true mean cost.

    A right answer is free, and a tie goes to fewer answers. None means: refer every question.
    """
    wrong_cost, referral_cost = target.asked["wrong_cost"], target.asked["referral_cost"]
    # Costs are relative to referring everything, so a tie with that comes out as exactly 0.
    extra = wrong_cost * tally.wrong - referral_cost * tally.answered
    if not (extra < 0).any():
        return None
    found = tally.at(int(extra.argmin()))
    referred = found.questions - found.answered

    # A wrong answer and a referral both cost the lower amount; the costlier one adds the rest.
    # One test for each possible count of the two makes their bounds hold at all thresholds at once.
    level = target.level / (2 * found.questions)
    dearer = found.wrong if wrong_cost > referral_cost else referred
    miss_rate, dearer_rate = upper_bound([found.wrong + referred, dearer], found.questions, level)
    lower_cost, higher_cost = sorted((wrong_cost, referral_cost))
    return found, float(lower_cost * miss_rate + (higher_cost - lower_cost) * dearer_rate)
