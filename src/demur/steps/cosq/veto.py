"""The step `veto`: abstain at every threshold if the claims give no grounds. It makes no call."""

from demur.core.assessment import Assessment
from demur.core.decision import Claim
from demur.core.scores import compared, mean_confidence
from demur.steps.context import Context
from demur.steps.cosq.answer import veto_if_declined

CRITICAL_MEAN = 0.65
CRITICAL_MINIMUM = 0.40


async def veto(assessment: Assessment, context: Context, *, critical_floors: bool = False) -> None:
    claims = assessment.claims
    if not claims:
        # Only `one-call` makes none, when it declines. Any claims explain an abstention better.
        veto_if_declined(assessment)
    elif all(claim.supported is False for claim in claims):
        assessment.veto("not_in_passages", "the passages support none of the claims")
    elif critical_floors and not any(claim.role == "critical" for claim in claims):
        assessment.veto("no_critical_need", "the model marked no claim as critical")
    elif critical_floors and (shortfall := _shortfall(claims)):
        assessment.veto("critical_claims", f"the critical claims' {shortfall}")
    elif not any(claim.accepted for claim in claims):
        assessment.veto("no_accepted_claim", "no claim was confident enough to be accepted")
    else:
        veto_if_declined(assessment)


def _shortfall(claims: list[Claim]) -> str | None:
    critical = [claim for claim in claims if claim.role == "critical"]
    if (lowest := min(claim.confidence for claim in critical)) < CRITICAL_MINIMUM:
        return f"lowest confidence {compared(lowest, CRITICAL_MINIMUM)}"
    mean = mean_confidence(critical)
    return f"mean confidence {compared(mean, CRITICAL_MEAN)}" if mean < CRITICAL_MEAN else None
