"""The sheet of graded answers, which a person corrects and `--labels` reads back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.core.assessment import Assessment
from demur.core.places import place_of
from demur.errors import InputError
from demur.evaluation.grading.labels import plain_answer, read_labels
from demur.evaluation.runs.folder import Example, Run
from demur.files.cells import as_bool, as_text
from demur.files.table import read_table
from demur.files.workbook import MAX_CELL_CHARACTERS
from demur.report.folder import Folder
from demur.report.studies.study import Study

COLUMNS = ("id", "question", "gold", "answer", "correct")
# For answers from sources: what a person needs to grade one, and what `demur grade` needs.
_FOR_SOURCES = ("sources", "history", "style")
# A workbook is slow to write, and nobody corrects this many rows.
_MAX_WORKBOOK_ROWS = 20_000
_WIDTHS = {"question": 50, "gold": 28, "answer": 50, "sources": 60, "history": 40}


def _answers(runs: Sequence[Run]) -> Iterator[tuple[Example, str, bool | None, dict[str, str]]]:
    for run in runs:
        for id, example in run.questions.items():
            for plan in run.manifest.plans:
                style = plan.gate.parameter("style")
                if record := run.records.get((plan.model, id)):
                    for assessment, correct in zip(record.assessments, record.correct, strict=True):
                        if assessment.answer:
                            more = _about(example, assessment, str(style)) if style else {}
                            yield example, plain_answer(assessment.answer), correct, more


def _about(example: Example, assessment: Assessment, style: str) -> dict[str, str]:
    cited = dict.fromkeys(one for sentence in assessment.sentences for one in sentence.citations)
    sources = "\n".join(f'{place_of(one)}: "{one.text}"' for one in cited)
    turns = "\n".join(f"{role.title()}: {text}" for role, text in example.question.history)
    cells = zip(_FOR_SOURCES, (sources, turns, style), strict=True)
    return {name: text for name, text in cells if text}


def _outcomes(studies: Sequence[Study]) -> dict[tuple[str, str, str], str]:
    """By id, question and answer. One that any gate of the report released counts as released."""
    outcomes: dict[tuple[str, str, str], str] = {}
    for study in studies:
        for _, condition, cell in study.principal_cells(as_run=True):
            for example, result in zip(study.questions.values(), cell.results, strict=True):
                if condition.is_gate and result.assessment and result.assessment.answer:
                    key = (
                        example.id,
                        example.question.text,
                        plain_answer(result.assessment.answer),
                    )
                    if result.assessment.outcome_at(cell.tau)[0] == "answered":
                        outcomes[key] = "released"
                    outcomes.setdefault(key, "withheld")
    return outcomes


def sheet_rows(studies: Sequence[Study]) -> list[dict[str, Any]]:
    """One row for each distinct answer to a question, also where it was withheld."""
    runs, outcomes = [run for study in studies for run in study.distinct_runs], _outcomes(studies)
    grouped: dict[tuple[str, str, str], dict[str, dict[str, Any]]] = {}
    for example, answer, correct, more in _answers(runs):
        question = (example.id, example.question.text, example.gold_text)
        new = dict(zip(COLUMNS, (*question, answer, correct), strict=True))
        row = grouped.setdefault(question, {}).setdefault(answer, new)
        row |= more | ({"answerable": False} if example.answerable is False else {})
        row["outcome"] = outcomes.get((*question[:2], answer), "no gate")
        if row["correct"] != correct:
            # Where runs disagree the cell is empty, so that reading it back overrules none of them.
            row["correct"] = None
    rows = [row for answers in grouped.values() for row in answers.values()]
    used = [name for name in (*_FOR_SOURCES, "answerable") if any(name in row for row in rows)]
    return [{name: row.get(name) for name in (*COLUMNS, *used, "outcome")} for row in rows]


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[dict[str, Any]]
    # Why it does not have the usual name.
    note: str | None = None

    @property
    def widths(self) -> list[int]:
        return [_WIDTHS.get(column, 13) for column in self.rows[0]]


def sheets_of(rows: list[dict[str, Any]], folder: Folder) -> list[Sheet]:
    if not rows:
        return []
    fits = all(len(row["answer"]) <= MAX_CELL_CHARACTERS for row in rows)
    endings = ["csv", *(["xlsx"] if fits and len(rows) <= _MAX_WORKBOOK_ROWS else [])]
    return [_whole_sheet(rows, folder, ending) for ending in endings]


def _whole_sheet(rows: list[dict[str, Any]], folder: Folder, ending: str) -> Sheet:
    """An edited sheet is never changed. If it lacks answers, the next one takes its grades."""
    sheet, number = Sheet(f"grades.{ending}", rows), 1
    keys = [(row["id"].strip(), row["answer"]) for row in rows]
    while not folder.is_untouched(sheet.name):
        try:
            grades = _grades_in(folder.path / sheet.name)
        except InputError:
            # Passing it as --labels says what is wrong with it.
            break
        if not (lacking := sum(key not in grades for key in keys)):
            break
        number += 1
        name = f"grades-{number}.{ending}"
        graded = [
            row | {"correct": grades.get(key, row["correct"])}
            for row, key in zip(sheet.rows, keys, strict=True)
        ]
        note = (
            f"{sheet.name} has been edited, and lacks {lacking:,} of the {len(rows):,} answers. "
            f"{name} has them all, with the grades from {sheet.name}; go on there."
        )
        sheet = Sheet(name, graded, note)
    return sheet


def _grades_in(path: Path) -> dict[tuple[str, str], bool | None]:
    table = read_table(path, expected=("id", "correct"))
    id, answer, correct = map(table.require, ("id", "answer", "correct"))
    grades = {}
    for row in table:
        key = as_text(row.values.get(id)), plain_answer(as_text(row.values.get(answer)))
        grades[key] = as_bool(table, row, correct)
    return grades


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
