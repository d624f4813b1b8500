"""The data behind the page's searchable list of questions. Lists, not objects, keep it small."""

from typing import Any

from demur.core.decision import BELOW_THRESHOLD
from demur.core.places import place_of
from demur.evaluation.grading.pages import judge_passages, passages_of
from demur.evaluation.runs.folder import Example
from demur.evaluation.runs.results import Cell, Result
from demur.gate.release import reason_at, sentences_at
from demur.report.studies.study import Study

# More would make the page slow to open. The least informative results are the ones left out.
MAX_LISTED = 60_000
_SHOWN_OF_A_PASSAGE = 3_000
# Sources take far more room than the rest of a result, so only the first results show them.
_WITH_SOURCES, _NEAREST, _SHOWN_OF_THE_NEAREST = 3_000, 5, 600
_ORDER = {"wrong": 0, "failed": 1, "unparseable": 2, "ungraded": 3, "abstained": 4, "correct": 5}


def question_list(study: Study) -> dict[str, Any]:
    """Confident mistakes come first."""
    listed = study.principal_cells(as_run=True)
    ranked = sorted(
        (
            (_ORDER[result.outcome], -(_score(result) or 0), number, place)
            for place, (_, _, cell) in enumerate(listed)
            for number, result in enumerate(cell.results)
        )
    )
    kept = [(number, place) for _, _, number, place in ranked[:MAX_LISTED]]
    examples = list(study.questions.values())
    needed = {number for number, _ in kept}
    gates = [cell.arm.gate for _, _, cell in listed]
    has_sources = [one.cites or (one.searches and not one.baseline) for one in gates]
    with_sources = [pair for pair in kept if has_sources[pair[1]]][:_WITH_SOURCES]
    return {
        "questions": {
            number: [one.id, one.question.text, one.question.options, one.gold_text, one.category]
            for number, one in enumerate(examples)
            if number in needed
        },
        "cells": [[model, str(condition), condition.tau] for model, condition, _ in listed],
        "results": [[number, place, *_entry(listed[place][2], number)] for number, place in kept],
        "checked": {
            number: _checked(examples[number], listed[place][2], number)
            for number, place in (kept if study.checks else ())
        },
        "passages": _given_passages(examples, [number for number, _ in kept], study.checks),
        "sources": {
            f"{number} {place}": _sources(examples[number], listed[place][2], number)
            for number, place in with_sources
        },
        "first": str(study.gate or study.principal[0]),
        "left_out": len(ranked) - len(kept),
    }


def _checked(example: Example, cell: Cell, number: int) -> dict[str, Any]:
    """The answer as pieces of text, each with its score and what the check and the labels say."""
    answer, assessment = example.question.answer or "", cell.results[number].assessment
    pieces: list[list[Any]] = []
    done = 0
    for one in sentences_at(assessment, cell.tau) if assessment else ():
        cited = [citation.text for citation in one.citations]
        is_marked = example.marks_unsupported(one.start, one.end)
        pieces.append([answer[done : one.start]])
        pieces.append([one.text, one.score, one.supported, is_marked, one.reason, cited])
        done = one.end
    return {"pieces": [*pieces, [answer[done:]]]}


def _given_passages(examples: list[Example], numbers: list[int], of_all: bool) -> dict[int, Any]:
    having = [number for number in dict.fromkeys(numbers) if examples[number].question.passages]
    shown = {}
    for number in having if of_all else having[:_WITH_SOURCES]:
        given = examples[number].question.passages
        passages = tuple(passage[:_SHOWN_OF_A_PASSAGE] for passage in given[:20])
        shown[number] = {"passages": passages, "cut": passages != given}
    return shown


def _sources(example: Example, cell: Cell, number: int) -> dict[str, Any] | None:
    """The draft's sentences as `_checked` gives them, and the passages that it was written from."""
    assessment = cell.results[number].assessment
    if assessment is None:
        return None
    found = judge_passages(example, assessment, cell.arm.gate)
    sentences = []
    for one in sentences_at(assessment, cell.tau):
        cited = [f"{place_of(citation)}: {citation.text}" for citation in one.citations]
        sentences.append([one.text, one.score, one.supported, False, one.reason, cited])
    return {
        "before": dict(example.question.history).get("user", "")[:_SHOWN_OF_THE_NEAREST],
        "sentences": sentences,
        "named": example.gold_sources,
        "passages": [
            [place_of(one, place), _shortened(one.text), bool(found and found.right[place])]
            for place, one in enumerate(passages_of(example, assessment)[:_NEAREST])
        ],
    }


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN_OF_THE_NEAREST else f"{text[:_SHOWN_OF_THE_NEAREST]} …"


def _score(result: Result) -> float | None:
    assessment = result.assessment
    if assessment is None:
        return None
    return assessment.latest_score if result.cause in BELOW_THRESHOLD else assessment.score


def _entry(cell: Cell, number: int) -> list[Any]:
    result = cell.results[number]
    assessment = result.assessment
    if assessment is None:
        return [result.outcome, None, None, None, "the run did not reach this question", []]
    claims = [
        [claim.need, claim.claim, claim.confidence, claim.accepted, claim.role]
        for claim in assessment.claims
    ]
    ungraded = result.outcome == "failed" and assessment.stop is None
    reason = "the answer has no grade yet" if ungraded else reason_at(assessment, cell.tau)
    return [result.outcome, _score(result), assessment.answer, result.correct, reason, claims]
