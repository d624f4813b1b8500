"""The step `veto`: abstain at every threshold if the claims give no grounds. It makes no call."""

from demur.core.assessment import Assessment
from demur.core.scores import compared, mean_confidence
from demur.steps.context import Context
from demur.steps.cosq.answer import veto_if_declined

CRITICAL_MEAN = 0.65
CRITICAL_MINIMUM = 0.40


async def veto(assessment: Assessment, context: Context, *, critical_floors: bool = False) -> None:
    claims = assessment.claims
    if not claims:
        veto_if_declined(assessment)
    elif all(claim.supported is False for claim in claims):
        assessment.veto("not_in_passages", "the passages support none of the claims")
    elif critical_floors:
        _check_critical(assessment)
    if not assessment.stop and not any(claim.accepted for claim in claims):
        assessment.veto("no_accepted_claim", "no claim was confident enough to be accepted")
    if not assessment.stop:
        # After `one-call`, whose claims explain an abstention better than its refusal does.
        veto_if_declined(assessment)


def _check_critical(assessment: Assessment) -> None:
    critical = [claim for claim in assessment.claims if claim.role == "critical"]
    if not critical:
        assessment.veto("no_critical_need", "the model marked no claim as critical")
        return
    checks = {
        "lowest": (min(claim.confidence for claim in critical), CRITICAL_MINIMUM),
        "mean": (mean_confidence(critical), CRITICAL_MEAN),
    }
    for name, (value, floor) in checks.items():
        if value < floor:
            reason = f"the critical claims' {name} confidence {compared(value, floor)}"
            assessment.veto("critical_claims", reason)
            return
