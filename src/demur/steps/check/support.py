"""The step `support`: score each sentence, and cite what supports it."""

import logging
from functools import cache

from demur.core.assessment import Assessment
from demur.core.decision import Citation, Sentence
from demur.core.passage import origin_of
from demur.core.question import Question
from demur.core.text.sources import Sources
from demur.core.text.words import search_terms
from demur.errors import setting
from demur.models.base import ENTAILMENT
from demur.models.providers import DEFAULT_VERIFIER
from demur.steps.check.changes import change_in
from demur.steps.check.entailment import entail
from demur.steps.check.evidence import Index
from demur.steps.check.findings import Finding
from demur.steps.check.judge import judge
from demur.steps.check.statements import Part, statements_of
from demur.steps.context import Context

log = logging.getLogger(__name__)

_NOT_ENGLISH = "the default verifier judges only English, and this answer or a passage is not"


async def support(assessment: Assessment, context: Context) -> None:
    question = context.question
    is_foreign = context.other_language or await context.reading(
        lambda: question.kind.other_language
    )
    if is_foreign and context.verifier["model"] == DEFAULT_VERIFIER:
        assessment.notes.append(_NOT_ENGLISH)
        _warn_of_language()
    index = await context.reading(lambda: Index(Sources(question.passages)))
    statements = await context.reading(lambda: statements_of(question, assessment.answer or ""))
    parts = [part for statement in statements for part in statement.parts]
    verify = entail if context.verifier.get("kind") == ENTAILMENT else judge
    findings = dict(zip(parts, await verify(parts, index, context), strict=True))

    def judged() -> list[Sentence]:
        return [
            _judged(sentence, {part: findings[part] for part in statement.parts}, index, question)
            for sentence, statement in zip(assessment.sentences, statements, strict=True)
        ]

    assessment.sentences = await context.reading(judged)


@cache
def _warn_of_language() -> None:
    log.warning(
        "%s; give %s a chat model, or a multilingual one", _NOT_ENGLISH, setting("verifier")
    )


def _judged(
    sentence: Sentence, findings: dict[Part, Finding], index: Index, question: Question
) -> Sentence:
    if not findings:
        return sentence
    for part, finding in findings.items():
        if change := change_in(part, finding.evidence, index, question.text):
            return sentence.model_copy(update={"score": 0.0, "reason": change})
    places = {place for part, one in findings.items() for place in _telling(part, one, index)}
    citations = [_citation(place, index) for place in sorted(places)]
    score = round(min(finding.score for finding in findings.values()), 6)
    return sentence.model_copy(update={"score": score, "citations": citations})


def _telling(part: Part, finding: Finding, index: Index) -> list[int]:
    """The best excerpt, and each other that has words of the claim which those before it lack.

    Other passages have stray words, so one is cited only for a number, or a third of the words.
    """
    if finding.is_cited:
        return finding.evidence
    terms = search_terms(part.hypothesis)
    unmet, passages, telling = set(terms), set[int](), list[int]()
    for place in finding.evidence:
        excerpt = index.excerpts[place]
        new = unmet & excerpt.terms
        is_much = 3 * len(new) >= len(terms) or any(term[0].isdigit() for term in new)
        if not telling or (new and (is_much or excerpt.passage in passages)):
            telling.append(place)
            passages.add(excerpt.passage)
            unmet -= new
    return telling


def _citation(place: int, index: Index) -> Citation:
    excerpt = index.excerpts[place]
    passage, start, end = (
        index.sources.passages[excerpt.passage],
        excerpt.segment.start,
        excerpt.segment.end,
    )
    section = {"section": excerpt.section} if excerpt.section else {}
    span = {"passage": excerpt.passage, "start": start, "end": end, "text": passage[start:end]}
    return Citation.model_validate(origin_of(passage) | section | span)
