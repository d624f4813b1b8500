"""The step `rank`: put the passages' best parts first, and stop early if none is relevant."""

from statistics import fmean

from demur.core.assessment import PASSAGE_RELEVANCE, Assessment, Extract
from demur.core.text.chunks import LONGEST, chunks
from demur.core.text.language import is_english
from demur.documents.queries import match_texts, queries
from demur.steps.check.support import beside_the_loop
from demur.steps.cited.encoders import Scale, ranked
from demur.steps.context import Context

_RANKED = 12
# The search knows more of the conversation than the ranker does, so the ranker only tips the order.
_RANKER_WEIGHT = 0.08
_RELEVANCE = Scale(-2.5, 2.0)


async def rank(assessment: Assessment, context: Context) -> None:
    question = context.question
    is_foreign = not (is_english(question.text) and is_english(" ".join(question.passages)))
    assessment.other_language = context.other_language = is_foreign
    scores = await beside_the_loop(question, lambda: _searched(assessment, context))
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    if context.has_encoders:
        best = order[:_RANKED]
        odds = await ranked([one.text for one in best], context, "search")
        for extract, *own in zip(best, *odds, strict=True):
            scores[extract] += _RANKER_WEIGHT * fmean(own)
        order[:_RANKED] = sorted(best, key=scores.__getitem__, reverse=True)
        assessment.best_odds = fmean(map(max, odds))
        relevance = _RELEVANCE(assessment.best_odds)
        # The score is the lowest of its parts, so it cannot rise above this one.
        assessment.early_score = assessment.recorded[PASSAGE_RELEVANCE] = relevance
        assessment.signals = assessment.grounds
    assessment.extracts = order


def _searched(assessment: Assessment, context: Context) -> dict[Extract, float]:
    """With the scores of the folder's search, or else of a search among them by words."""
    question = context.question
    if assessment.search_scores:
        whole = (Extract(place, str(text)) for place, text in enumerate(question.passages))
        return dict(zip(whole, assessment.search_scores, strict=True))
    extracts = [
        Extract(place, text)
        for place, passage in enumerate(question.passages)
        for text in (len(passage) > 2 * LONGEST and list(chunks(passage))) or [str(passage)]
    ]
    scores = match_texts([one.text for one in extracts], queries(question.text, question.history))
    # Passages usually come best first.
    return {one: scores.get(at, 0.0) + 1 / (2 + one.passage) for at, one in enumerate(extracts)}
