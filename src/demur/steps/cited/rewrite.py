"""The step `rewrite`: one more try, in the passages' own words, after an answer that fails."""

from statistics import fmean

from demur.core.assessment import ANSWER_RELEVANCE, SUPPORT, Assessment
from demur.core.text.segments import segments
from demur.core.text.sources import refers_back
from demur.steps.check.sentences import sentences
from demur.steps.check.support import support
from demur.steps.cited.encoders import ranked
from demur.steps.cited.relevance import asks_for_a_fact, relevance
from demur.steps.cited.write import likeliest_span, write
from demur.steps.context import Context
from demur.steps.signals.catalogue import weakest_sentence

# In characters. A quotation takes in the sentences after the best one until it is this long.
_QUOTED = 350


async def rewrite(assessment: Assessment, context: Context, *, room: int, below: float) -> None:
    """`below` is fixed apart from the threshold, so that every threshold releases the same text."""
    if context.question.options or await _score(assessment, context) >= below:
        return
    second = Assessment(extracts=assessment.extracts, best_odds=assessment.best_odds)
    if context.has_encoders:
        second.answer = await _quotation(assessment, context)
    else:
        await write(second, context, style="full", room=room, verbatim=True)
    for step in (sentences, support):
        if not second.stop:
            await step(second, context)
    if not second.stop and await _score(second, context) >= below:
        assessment.answer, assessment.sentences = second.answer, second.sentences
        assessment.notes.append("the first answer failed, and this is in the passages' own words")


async def _score(assessment: Assessment, context: Context) -> float:
    """A chat model's opinion of relevance costs a call, so it is asked only of the final answer."""
    if not context.has_encoders:
        return await weakest_sentence(assessment, context)
    trial = assessment.model_copy(update={"recorded": {}})
    await relevance(trial, context)
    return min(trial.recorded[SUPPORT], trial.recorded.get(ANSWER_RELEVANCE, 0.0))


async def _quotation(assessment: Assessment, context: Context) -> str:
    """A small model seldom keeps to its passages when told to, so the encoders choose the words."""
    is_fact, text, span = asks_for_a_fact(context), assessment.extracts[0].text, None
    if is_fact:
        text, span = await likeliest_span(assessment, context)
    split = [one for one in segments(text) if one.kind != "heading"]
    if not split:
        return ""
    if span:
        first = next((at for at, one in enumerate(split) if one.end > span.start), 0)
    else:
        odds = await ranked([one.statement for one in split], context, "answer")
        first = max(range(len(split)), key=lambda at: fmean(some[at] for some in odds))
    # A question in a list of FAQs is answered by what follows it.
    first += split[first].statement.endswith("?") and first + 1 < len(split)
    enough = span.end if span else split[first].start + _QUOTED
    last = next((one for one in split[first:] if one.end >= enough), split[-1])
    first -= bool(first and refers_back(split[first].statement))
    start = (split[first].header or split[first]).start
    if split[first].kind == "item":
        start = text.rfind("\n", 0, start) + 1
    return text[start : last.end]
