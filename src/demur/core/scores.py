"""Exact arithmetic on confidences, and wording a comparison with a threshold."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import mean

from demur.core.decision import Claim


def mean_confidence(claims: Sequence[Claim]) -> float:
    """Rounded to a float only at the end, so the mean of 0.85 and 0.95 equals the float 0.90."""
    return float(mean(Fraction(str(claim.confidence)) for claim in claims))


def compared(score: float, threshold: float) -> str:
    """'0.93 reaches 0.90', with as many digits as it takes to tell the two apart."""
    digits = 2
    while score != threshold and f"{score:.{digits}f}" == f"{threshold:.{digits}f}" and digits < 17:
        digits += 1
    verb = "reaches" if score >= threshold else "is below"
    return f"{score:.{digits}f} {verb} {threshold:.{digits}f}"
