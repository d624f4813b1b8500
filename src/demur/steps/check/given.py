"""The step `given-answer`: the candidate is the answer that came with the question."""

from demur.core.assessment import Assessment
from demur.steps.context import Context


async def given_answer(assessment: Assessment, context: Context) -> None:
    assessment.answer = context.question.answer
