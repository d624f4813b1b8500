"""The step `consistency`: the verifier says whether the answer contradicts the accepted claims."""

from demur.core.assessment import Assessment
from demur.steps.context import Context
from demur.steps.cosq.answer import claim_fields
from demur.steps.prompt import verdict_prompt
from demur.steps.replies.text import visible
from demur.steps.replies.verdicts import read_consistent

CONSISTENCY = verdict_prompt(
    "cosq_consistency_check", read_consistent, "CONSISTENT", "CONTRADICTORY", "verifier"
)


async def consistency(assessment: Assessment, context: Context) -> None:
    consistent, _ = await context.ask(
        CONSISTENCY,
        "answer",
        answer=visible(assessment.replies["answer"][0].text, context.given),
        candidate=assessment.answer or "",
        **claim_fields(assessment),
    )
    if not consistent:
        assessment.veto("contradiction", "the answer contradicts the accepted claims")
