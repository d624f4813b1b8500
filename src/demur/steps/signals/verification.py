"""Signals from the verifier, which is shown the answer or a claim with none of the reasoning."""

from demur.core.assessment import Assessment
from demur.core.shape import OneOf
from demur.steps.context import Context, together
from demur.steps.prompt import Prompt
from demur.steps.replies.verdicts import read_yes
from demur.steps.signals.probabilities import choice_probability


async def verify(assessment: Assessment, context: Context) -> float:
    text = assessment.answer or ""
    return await _chance_of_yes(context, "verify_answer", "verify", candidate=text, answer=text)


async def verify_claims(assessment: Assessment, context: Context) -> float:
    chances = await together(
        _chance_of_yes(context, "verify_claim", "verify-claims", claim=claim.claim)
        for claim in assessment.claims
        if claim.supported is not False
    )
    return sum(chances) / len(assessment.claims)


async def _chance_of_yes(context: Context, template: str, signal: str, **fields: str) -> float:
    prompt = Prompt(template, read_yes, (OneOf(("Yes", "No")),), 256, "Yes or No", role="verifier")
    yes, reply = await context.ask(prompt, signal, **fields)
    if not reply.tokens:
        return float(yes)
    return choice_probability(reply, "Yes" if yes else "No", "Yes", ["Yes", "No"])
