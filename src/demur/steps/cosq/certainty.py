"""The step `certainty`: one call for each need asks whether the model is certain of it."""

from demur.core.assessment import Assessment
from demur.core.decision import Claim
from demur.steps.context import Context, together
from demur.steps.prompt import verdict_prompt
from demur.steps.replies.verdicts import read_certain

CERTAINTY = verdict_prompt("binary_certainty", read_certain, "CERTAIN", "UNCERTAIN", "answerer")


async def certainty(assessment: Assessment, context: Context) -> None:
    needs = assessment.needs
    results = await together(context.ask(CERTAINTY, "claims", need=need.text) for need in needs)
    assessment.claims = [
        Claim(need=need.text, claim=need.text, confidence=certain, accepted=certain)
        for need, (certain, _) in zip(needs, results, strict=True)
    ]
    assessment.replies["claims"] = [reply for _, reply in results]
