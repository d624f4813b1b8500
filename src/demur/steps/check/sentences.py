"""The step `sentences`: split the answer, and stop if it has nothing to check."""

from demur.core.assessment import Assessment
from demur.core.decision import Sentence
from demur.core.text.sources import TooMuchText
from demur.steps.check.statements import statements_of
from demur.steps.context import Context

MAX_CLAIMS = 2_000


async def sentences(assessment: Assessment, context: Context) -> None:
    answer = assessment.answer or ""
    found = await context.reading(lambda: statements_of(context.question, answer))
    if sum(len(one.parts) for one in found) > MAX_CLAIMS:
        raise TooMuchText(f"the answer has more than {MAX_CLAIMS:,} sentences to check")
    assessment.sentences = [
        Sentence(
            start=one.segment.start,
            end=one.segment.end,
            text=answer[one.segment.start : one.segment.end],
            checked=bool(one.parts),
        )
        for one in found
    ]
    if any(one.parts and not one.declines for one in found):
        return
    assessment.sentences = [
        one.model_copy(update={"checked": False}) for one in assessment.sentences
    ]
    if any(one.declines for one in found):
        assessment.veto("model_abstained", "the answer is a refusal")
    else:
        assessment.veto("nothing_to_check", "the answer holds nothing that could be checked")
