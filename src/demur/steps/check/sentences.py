"""The steps `given-answer` and `sentences`: take the answer, split it, and stop if it is empty."""

from demur.core.assessment import Assessment
from demur.core.decision import Sentence
from demur.core.text.sources import TooMuchText
from demur.steps.check.reply import read_reply
from demur.steps.context import Context

MAX_SENTENCES = 2_000
NOTHING_TO_CHECK = "the answer holds nothing that could be checked"


async def given_answer(assessment: Assessment, context: Context) -> None:
    assessment.answer = context.question.answer


async def sentences(assessment: Assessment, context: Context) -> None:
    reply = await context.reading(lambda: read_reply(assessment.answer or ""))
    if len(reply.sentences) > MAX_SENTENCES:
        raise TooMuchText(f"the answer has more than {MAX_SENTENCES:,} sentences to check")
    assessment.sentences = [
        Sentence(start=one.start, end=one.end, text=reply.written(one), checked=False)
        for one in reply.sentences
    ]
    if not reply.sentences:
        assessment.veto("nothing_to_check", NOTHING_TO_CHECK)
