"""The statistics of one try alone, with the whole of the confidence."""

from demur.calibration import expected_cost, walks
from demur.calibration.tally import tally_sample
from demur.calibration.target import Target


def certify(scores, correct, *, max_risk, measure="risk", confidence=0.9):
    target = Target(**{f"max_{measure}": max_risk}, confidence=confidence)
    return walks.certify(tally_sample(scores, correct), target)


def cheapest(scores, correct, **costs):
    return expected_cost.cheapest(tally_sample(scores, correct), Target(**costs))
