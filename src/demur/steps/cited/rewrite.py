"""The step `rewrite`: one more try, in the passages' own words, after an unsupported answer."""

from demur.core.assessment import PASSAGE_RELEVANCE, Assessment
from demur.steps.check.sentences import sentences
from demur.steps.check.support import support
from demur.steps.cited.write import write
from demur.steps.context import Context
from demur.steps.signals.catalogue import weakest_sentence

# Below this, the first answer more likely failed because the passages have none.
_RELEVANT = 0.75


async def rewrite(assessment: Assessment, context: Context, *, room: int, below: float) -> None:
    """`below` is fixed apart from the threshold, so that every threshold releases the same text."""
    first = await weakest_sentence(assessment, context)
    is_relevant = assessment.recorded.get(PASSAGE_RELEVANCE, 1) >= _RELEVANT
    if first >= below or not is_relevant or context.question.options:
        return
    second = Assessment(extracts=assessment.extracts)
    await write(second, context, style="full", room=room, verbatim=True)
    for step in (sentences, support):
        if second.stop:
            return
        await step(second, context)
    if await weakest_sentence(second, context) >= below:
        assessment.answer, assessment.sentences = second.answer, second.sentences
        assessment.notes.append("the first answer was unsupported, and this is the second")
