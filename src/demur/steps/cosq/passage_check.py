"""The step `passage-check`: an open answer must come from the passages. It makes no call."""

from demur.core.assessment import Assessment
from demur.steps.context import Context


async def passage_check(assessment: Assessment, context: Context) -> None:
    def is_missing() -> bool:
        passages = None if context.question.options else context.passages
        return bool(passages and not passages.give(assessment.candidate, assessment.claims))

    if await context.reading(is_missing):
        assessment.veto("not_in_passages", "the answer is not in the passages")
