"""The sheet of graded answers, which a person corrects and `--labels` reads back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from demur.core.assessment import Assessment
from demur.core.places import place_of
from demur.errors import InputError
from demur.evaluation.grading.labels import read_labels
from demur.evaluation.runs.folder import Example, Run
from demur.files.workbook import MAX_CELL_CHARACTERS

COLUMNS = ("id", "question", "gold", "answer", "correct")
# For answers from sources: what a person needs to grade one, and what `demur grade` needs.
_FOR_SOURCES = ("sources", "history", "style")
# A workbook is slow to write, and nobody corrects this many rows.
_MAX_WORKBOOK_ROWS = 20_000


def _answers(runs: Sequence[Run]) -> Iterator[tuple[Example, str, bool | None, dict[str, str]]]:
    for run in runs:
        for id, example in run.questions.items():
            for plan in run.manifest.plans:
                style = plan.gate.parameter("style")
                if record := run.records.get((plan.model, id)):
                    for assessment, correct in zip(record.assessments, record.correct, strict=True):
                        if assessment.answer:
                            more = _about(example, assessment, str(style)) if style else {}
                            yield example, " ".join(assessment.answer.split()), correct, more


def _about(example: Example, assessment: Assessment, style: str) -> dict[str, str]:
    cited = dict.fromkeys(one for sentence in assessment.sentences for one in sentence.citations)
    sources = "\n".join(f'{place_of(one)}: "{one.text}"' for one in cited)
    turns = "\n".join(f"{role.title()}: {text}" for role, text in example.question.history)
    cells = zip(_FOR_SOURCES, (sources, turns, style), strict=True)
    return {name: text for name, text in cells if text}


def sheet_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """One row for each distinct answer to a question, also where it was withheld."""
    grouped: dict[tuple[str, str, str], dict[str, dict[str, Any]]] = {}
    for example, answer, correct, more in _answers(runs):
        question = (example.id, example.question.text, example.gold_text)
        new = dict(zip(COLUMNS, (*question, answer, correct), strict=True))
        row = grouped.setdefault(question, {}).setdefault(answer, new)
        row |= more | ({"answerable": False} if example.answerable is False else {})
        if row["correct"] != correct:
            # Where runs disagree the cell is empty, so that reading it back overrules none of them.
            row["correct"] = None
    rows = [row for answers in grouped.values() for row in answers.values()]
    used = [name for name in (*_FOR_SOURCES, "answerable") if any(name in row for row in rows)]
    return [{name: row.get(name) for name in (*COLUMNS, *used)} for row in rows]


def sheet_names(rows: list[dict[str, Any]]) -> list[str]:
    if not rows:
        return []
    fits = all(len(row["answer"]) <= MAX_CELL_CHARACTERS for row in rows)
    return ["grades.csv", *(["grades.xlsx"] if fits and len(rows) <= _MAX_WORKBOOK_ROWS else [])]


def refuse_ambiguous_labels(runs: Sequence[Run], path: Path) -> None:
    """Two data sets may use one id, and a label for one's question must not grade the other's."""
    held = {
        (example.id, named, example.question.text)
        for example, answer, *_ in _answers(runs)
        for named in (answer, "")
    }
    questions = Counter((id, answer) for id, answer, _ in held)
    for id, _, answer in read_labels(path):
        if questions[id, answer] > 1:
            raise InputError(
                f"{path} labels id {id}, which these runs use for different questions; "
                "report on each set of questions alone"
            )
