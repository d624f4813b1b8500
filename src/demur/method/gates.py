"""The paper's gates, as pure functions in exact arithmetic.

A mean is rounded to a float once, at the end. Rounding keeps order, so the mean of 85 and 95 is
the very float that a threshold of 0.90 is.
"""

from collections.abc import Sequence
from fractions import Fraction

from demur.method.assessment import Stop
from demur.method.decision import Cause, Claim

CRITICAL_MEAN = 0.65
CRITICAL_MINIMUM = 0.40
CONFIDENT_MEAN = 0.75


def mean_confidence(claims: Sequence[Claim]) -> float:
    return float(sum(Fraction(str(claim.confidence)) for claim in claims) / len(claims))


def veto(cause: Cause, reason: str) -> Stop:
    return Stop(outcome="abstained", cause=cause, reason=reason)


def claims_veto(claims: Sequence[Claim], *, adaptive: bool) -> Stop | None:
    """What stops these claims at every threshold, if anything does."""
    if all(claim.supported is False for claim in claims):
        return veto("not_in_passages", "the passages support none of the claims")
    if adaptive and (stop := _critical_veto([c for c in claims if c.role == "critical"])):
        return stop
    if not any(claim.accepted for claim in claims):
        return veto("no_accepted_claim", "no claim was confident enough to be accepted")
    return None


def _critical_veto(critical: Sequence[Claim]) -> Stop | None:
    if not critical:
        return veto("no_critical_need", "the model marked no claim as critical")
    checks = {
        "lowest": (min(claim.confidence for claim in critical), CRITICAL_MINIMUM),
        "mean": (mean_confidence(critical), CRITICAL_MEAN),
    }
    for name, (value, floor) in checks.items():
        if value < floor:
            return veto(
                "critical_claims",
                f"the critical claims' {name} confidence {compared(value, floor)}",
            )
    return None


def response_mode(claims: Sequence[Claim]) -> str:
    return "confident" if mean_confidence(claims) >= CONFIDENT_MEAN else "cautious"


def compared(score: float, threshold: float) -> str:
    """'0.93 reaches 0.90', with as many digits as it takes to tell the two apart."""
    digits = 2
    while score != threshold and f"{score:.{digits}f}" == f"{threshold:.{digits}f}" and digits < 17:
        digits += 1
    verb = "reaches" if score >= threshold else "is below"
    return f"{score:.{digits}f} {verb} {threshold:.{digits}f}"
