"""The step `rewrite`: one more try, in the passages' own words, after an answer that fails."""

import re

from demur.core.assessment import ANSWER_RELEVANCE, SUPPORT, Assessment
from demur.steps.check.sentences import sentences
from demur.steps.check.support import support
from demur.steps.cited.relevance import asks_for_a_fact, relevance
from demur.steps.cited.write import likeliest_span, sentences_at, write
from demur.steps.context import Context
from demur.steps.signals.catalogue import weakest_sentence

# In the ranker's log-odds.
_CLEARLY_RELEVANT = 2.0
_HEADINGS = re.compile(r"\A(?:#+ .*\n+)+")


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
    if asks_for_a_fact(context):
        return sentences_at(*await likeliest_span(assessment, context))
    # A few sentences of a passage seldom answer such a question. All of it often does.
    is_clear = assessment.best_odds >= _CLEARLY_RELEVANT
    return _HEADINGS.sub("", assessment.extracts[0].text).strip() if is_clear else ""
