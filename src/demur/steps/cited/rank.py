"""The step `rank`: put the passages' best extracts first, and stop early if none is relevant."""

from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean

from demur.core.assessment import PASSAGE_RELEVANCE, Assessment, Extract
from demur.core.text.chunks import LONGEST, chunks
from demur.core.text.sources import check_amount, check_lines
from demur.documents.queries import match_texts, queries
from demur.steps.check.support import is_foreign
from demur.steps.cited.encoders import Scale, ranked
from demur.steps.context import Context

_RANKED = 12
# The search knows more of the conversation than the ranker does, so the ranker only tips the order.
_RANKER_WEIGHT = 0.08
_RELEVANCE = Scale(-1.5, 2.0)


async def rank(assessment: Assessment, context: Context) -> None:
    texts = context.question.text, " ".join(context.question.passages)
    assessment.other_language = await is_foreign(assessment, context, *texts)
    if assessment.stop:
        return
    scores = await context.reading(lambda: _searched(assessment, context))
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    if context.has_encoders:
        best = order[:_RANKED]
        odds = await ranked([one.text for one in best], context, "search")
        for extract, *own in zip(best, *odds, strict=True):
            scores[extract] += _RANKER_WEIGHT * fmean(own)
        order[:_RANKED] = sorted(best, key=scores.__getitem__, reverse=True)
        assessment.best_odds = fmean(map(max, odds))
        relevance = _RELEVANCE(assessment.best_odds)
        # The final score is the lowest of several, so it cannot rise above this one.
        assessment.early_score = assessment.recorded[PASSAGE_RELEVANCE] = relevance
        assessment.signals = assessment.grounds
    assessment.extracts = order


def _searched(assessment: Assessment, context: Context) -> dict[Extract, float]:
    """With the scores of the folder's search, or else of a search among them by words."""
    question = context.question
    if assessment.search_scores:
        whole = (Extract(place, str(text)) for place, text in enumerate(question.passages))
        return dict(zip(whole, assessment.search_scores, strict=True))
    extracts = list(_extracts(question.passages))
    scores = match_texts([one.text for one in extracts], queries(question.text, question.history))
    # Passages usually come best first.
    return {one: scores.get(at, 0.0) + 1 / (2 + one.passage) for at, one in enumerate(extracts)}


def _extracts(passages: Sequence[str]) -> Iterator[Extract]:
    check_lines(passages)
    characters = 0
    for place, passage in enumerate(passages):
        cut = chunks(passage) if len(passage) > 2 * LONGEST else iter(())
        for text in chain([next(cut, str(passage))], cut):
            characters += len(text)
            check_amount(characters=characters)
            yield Extract(place, text)
