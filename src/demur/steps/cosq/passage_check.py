"""The step `passage-check`: an open answer must come from the passages. It makes no call."""

from demur.core.assessment import Assessment
from demur.steps.context import Context


async def passage_check(assessment: Assessment, context: Context) -> None:
    passages = None if context.question.options else context.passages
    if passages and not passages.give(assessment.candidate, assessment.claims):
        assessment.veto("not_in_passages", "the answer is not in the passages")
