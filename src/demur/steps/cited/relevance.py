"""The step `relevance`: whether a supported answer also answers what was asked."""

import re
from statistics import fmean

from demur.core import schema
from demur.core.assessment import ANSWER_RELEVANCE, SUPPORT, Assessment
from demur.core.decision import Citation
from demur.core.question import Question
from demur.core.shape import Fixed, OneOf
from demur.core.text.words import content, search_terms, words
from demur.steps.check.chat import quoted, quoted_turns
from demur.steps.check.pairs.assent import asks_yes_or_no
from demur.steps.cited.encoders import Scale, ranked, spans_in
from demur.steps.cited.write import asks_for_a_span
from demur.steps.context import Context
from demur.steps.prompt import Prompt
from demur.steps.replies.support import read_relevance
from demur.steps.signals.catalogue import weakest_sentence

_OF_A_SPAN = Scale(1.5, 3.0)
_OF_THE_CITED = Scale(-4.5, 2.0)
# What is cited ranks far below the best passage when the model took the wrong sentence from it.
_BESIDE_THE_BEST = Scale(-6.0, 2.0)
# A sentence agrees with more spans than a bare fact does.
_OF_A_FACT = Scale(3.5, 3.0)
_READ = 2
_ASKS_FOR_A_FACT = re.compile(r"(?i)\A\W*(?:who|when|where|which|how (?:many|much|long|old))\b")
# The reader misses many answers to these, and to a short "What is X?", which take some sentences.
_ASKS_FOR_ADVICE = re.compile(r"(?i)\b(?:i|my|me|we|our|your?|how to|why)\b")
# The words of a name, such as World War I or My Fair Lady, do not speak of the asker.
_OF_A_NAME = re.compile(r"(?<=\w )(?!I\b)[A-Z]\w*(?: [Ii]\b)?")
_WORDS_OF_A_PRECISE_QUESTION = 6
# The reader points at a few words, so it cannot judge an answer that adds this many terms.
_TERMS_OF_AN_EXPLANATION = 12
_ASKS_FOR_SOMETHING = re.compile(r"(?i)\b(?:wh(?:at|o|om|ose|en|ere|ich|y)|how)\b")
_OFFERS_A_CHOICE = re.compile(r"(?i)\b(?:or|between|vs|versus)\b")
_FORM = '{"relevance": <0-100>}'
_SHAPE = (Fixed('{"relevance": '), OneOf(tuple(map(str, range(101)))), Fixed("}"))
_SCHEMA = schema.record(relevance=schema.whole_number(0, 100))


async def relevance(assessment: Assessment, context: Context) -> None:
    assessment.recorded[SUPPORT] = await weakest_sentence(assessment, context)
    if not assessment.recorded[SUPPORT]:
        return  # no threshold above 0 releases it
    kept = [one for one in assessment.sentences if one.supported is not False]
    cited = list(dict.fromkeys(citation for one in kept for citation in one.citations))
    answer = assessment.answer or ""
    if not cited or await context.reading(lambda: _only_echoes(answer, context.question)):
        value = 0.0
    elif not context.has_encoders:
        value = await _by_a_chat_model(answer, cited, context)
    elif context.gate.parameter("style") == "short" and asks_for_a_span(context):
        value = await _as_a_span(answer, cited, assessment, context, _OF_A_SPAN)
    else:
        value = await _as_sentences(cited, assessment.best_odds, context)
        # The reader cannot read a table.
        if _asks_for_a_fact(answer, context) and not all("|" in one.text for one in cited):
            value = min(value, await _as_a_span(answer, cited, assessment, context, _OF_A_FACT))
    assessment.recorded[ANSWER_RELEVANCE] = value


def _asks_for_a_fact(answer: str, context: Context) -> bool:
    asked = context.question.text
    is_precise = (
        _ASKS_FOR_SOMETHING.search(asked)
        and len(asked.split()) >= _WORDS_OF_A_PRECISE_QUESTION
        and len(search_terms(answer) - search_terms(asked)) < _TERMS_OF_AN_EXPLANATION
    )
    is_fact = bool(is_precise or _ASKS_FOR_A_FACT.match(asked))
    own_words = asked if asked.istitle() or asked.isupper() else _OF_A_NAME.sub("", asked)
    return is_fact and asks_for_a_span(context) and not _ASKS_FOR_ADVICE.search(own_words)


def _only_echoes(answer: str, question: Question) -> bool:
    asked = question.text
    if question.options or _OFFERS_A_CHOICE.search(asked) or asks_yes_or_no(asked):
        return False
    if _ASKS_FOR_SOMETHING.search(asked) and content(answer):
        return content(answer) <= content(asked)
    return set(words(answer)) <= set(words(asked))


async def _as_a_span(
    answer: str, cited: list[Citation], assessment: Assessment, context: Context, scale: Scale
) -> float:
    """The reader looks for the answer by itself, where the check found support. They must agree."""
    texts = [
        extract.text
        for extract in assessment.extracts
        if any(one.passage == extract.passage and one.text in extract.text for one in cited)
    ][:_READ] or [_joined(cited)]
    found = await spans_in(texts, context, ANSWER_RELEVANCE)
    given = await context.reading(lambda: search_terms(context.question.text))
    agreeing = [
        span.odds
        for text, spans in zip(texts, found, strict=True)
        for span in spans
        if _agree(answer, text[span.start : span.end], given)
    ]
    return scale(max(agreeing)) if agreeing else 0.0


def _agree(answer: str, span: str, given: set[str]) -> bool:
    """Whether one holds the other, leaving out what the question gave away."""
    one, other = (
        search_terms(text) - given or search_terms(text) or set(words(text))
        for text in (answer, span)
    )
    return bool(one and other) and (one <= other or other <= one)


async def _as_sentences(cited: list[Citation], best: float, context: Context) -> float:
    """The sources' words are ranked, since an answer can look relevant by echoing the question."""
    odds = fmean(map(max, await ranked([_joined(cited)], context, ANSWER_RELEVANCE)))
    return min(_OF_THE_CITED(odds), _BESIDE_THE_BEST(odds - best))


async def _by_a_chat_model(answer: str, cited: list[Citation], context: Context) -> float:
    prompt = Prompt(
        "relevance", read_relevance, _SHAPE, 256, _FORM, role=context.verifier_role, schema=_SCHEMA
    )
    value, _ = await context.ask(
        prompt,
        ANSWER_RELEVANCE,
        asked=quoted_turns(context.question),
        answer=quoted(answer),
        sources="\n".join(quoted(_joined([one])) for one in cited),
    )
    return value


def _joined(cited: list[Citation]) -> str:
    texts = (text for one in cited for text in (one.section, one.text) if text)
    return "\n".join(dict.fromkeys(texts))
