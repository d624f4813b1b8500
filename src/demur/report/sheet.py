"""The sheet of graded answers, which a person corrects and `--labels` reads back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.evaluation.grading.labels import read_labels
from demur.evaluation.runs.folder import Example, Run
from demur.files.workbook import MAX_CELL_CHARACTERS

COLUMNS = ("id", "question", "gold", "answer", "correct")
# A workbook is slow to write, and nobody corrects this many rows.
_MAX_WORKBOOK_ROWS = 20_000


def _answers(runs: Sequence[Run]) -> Iterator[tuple[Example, str, bool | None]]:
    for run in runs:
        for id, example in run.questions.items():
            for plan in run.manifest.plans:
                if record := run.records.get((plan.model, id)):
                    for assessment, correct in zip(record.assessments, record.correct, strict=True):
                        if assessment.answer:
                            yield example, " ".join(assessment.answer.split()), correct


def sheet_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """One row for each distinct answer to a question, also where it was withheld."""
    grades: dict[tuple[str, str, str], dict[str, set[bool | None]]] = {}
    for example, answer, correct in _answers(runs):
        question = (example.id, example.question.text, example.gold_text)
        grades.setdefault(question, {}).setdefault(answer, set()).add(correct)
    return [
        # Where runs disagree the cell is empty, so that reading it back overrules none of them.
        dict(zip(COLUMNS, (*question, answer, None if len(seen) > 1 else seen.pop()), strict=True))
        for question, answers in grades.items()
        for answer, seen in answers.items()
    ]


def sheet_names(rows: list[dict[str, Any]]) -> list[str]:
    if not rows:
        return []
    fits = all(len(row["answer"]) <= MAX_CELL_CHARACTERS for row in rows)
    return ["grades.csv", *(["grades.xlsx"] if fits and len(rows) <= _MAX_WORKBOOK_ROWS else [])]


def refuse_ambiguous_labels(runs: Sequence[Run], path: Path) -> None:
    """Two data sets may use one id, and a label for one's question must not grade the other's."""
    held = {
        (example.id, named, example.question.text)
        for example, answer, _ in _answers(runs)
        for named in (answer, "")
    }
    questions = Counter((id, answer) for id, answer, _ in held)
    for id, _, answer in read_labels(path):
        if questions[id, answer] > 1:
            raise InputError(
                f"{path} labels id {id}, which these runs use for different questions; "
                "report on each set of questions alone"
            )
