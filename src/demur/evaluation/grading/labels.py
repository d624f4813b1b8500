"""`--labels`: a person's grades, in place of the automatic ones."""

import logging
import unicodedata
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError, setting
from demur.evaluation.runs.folder import Record, Run
from demur.files.cells import as_bool, as_text
from demur.files.table import read_table

log = logging.getLogger(__name__)

YOUR_LABELS = "your labels"
# The column by which a report's sheet, of any release, is known.
_OF_THE_SHEET = "gold"
# By id, model and answer. An empty model or answer stands for any.
Labels = dict[tuple[str, str, str], bool]


def plain_answer(answer: str) -> str:
    """As a sheet holds it, whichever way its editor spells an accent."""
    return unicodedata.normalize("NFC", " ".join(answer.split()))


def read_labels(path: Path) -> Labels:
    table = read_table(path, expected=("id", "correct"))
    id_column, correct_column = table.require("id"), table.require("correct", "label", "grade")
    optional = [table.find("model"), table.find("answer")]
    labels: Labels = {}
    for row in table:
        correct = as_bool(table, row, correct_column)
        if correct is None:
            continue
        model, answer = (plain_answer(as_text(row.values.get(c))) if c else "" for c in optional)
        key = (as_text(row.values.get(id_column)), model, answer)
        if labels.setdefault(key, correct) != correct:
            raise InputError(f"{table.where(row)}: id {key[0]} is marked both right and wrong")
    return labels


def with_labels(runs: list[Run], path: Path) -> list[Run]:
    """Every label must name a question of some run, or a mistyped id would pass unnoticed."""
    labels = read_labels(path)
    unknown = {id for id, _, _ in labels} - {id for run in runs for id in run.questions}
    if unknown:
        raise InputError(
            f"{path} labels {len(unknown)} ids that the run lacks, such as {min(unknown)!r}; "
            "check that it is this run's sheet, and that the ids kept their leading zeros"
        )
    used: set[tuple[str, str, str]] = set()
    labelled = [_labelled(run, labels, used) for run in runs]
    if stale := [key for key in labels.keys() - used if key[2]]:
        id, _, answer = min(stale)
        raise InputError(
            f"{path} labels the answer {answer!r} to id {id}, which the run does not hold; "
            "restore the answer's cell, or remove the answer column"
        )
    if not used:
        raise InputError(f"{path} labels none of the run's answers; fill its 'correct' column")
    if _is_untouched(runs, path, labels):
        log.warning("%s changes no grade, so the grades still count as automatic", path)
        return runs
    return labelled


def refuse_untouched(run: Run, path: Path) -> None:
    if _is_untouched([run], path, read_labels(path)):
        raise InputError(
            f"{path} holds every grade as demur wrote it, so nothing shows that a person has "
            f"checked it; correct it, or leave out {setting('labels')}. If a person agrees with "
            f"every grade, delete the column '{_OF_THE_SHEET}' to say so"
        )


def _is_untouched(runs: list[Run], path: Path, labels: Labels) -> bool:
    """Whether it is a report's sheet, in which no grade was changed, added or emptied."""
    if not read_table(path, expected=("id", "correct")).find(_OF_THE_SHEET):
        return False
    return all(
        labels.get((id, "", plain_answer(assessment.answer))) == correct
        for run in runs
        for (_, id), record in run.records.items()
        for assessment, correct in zip(record.assessments, record.correct, strict=True)
        if assessment.answer
    )


def only_peoples_grades(run: Run) -> Run:
    """Those are an export's marks. Every other answer then awaits its grade."""
    keeps = run.manifest.is_live
    records = {
        key: record.model_copy(
            update={
                "correct": record.correct if keeps else [None] * len(record.correct),
                "awaits_grades": True,
            }
        )
        for key, record in run.records.items()
    }
    return replace(run, records=records, graded_by=run.graded_by if keeps else YOUR_LABELS)


def _labelled(run: Run, labels: Labels, used: set[tuple[str, str, str]]) -> Run:
    records: dict[tuple[str, str], Record] = {}
    answers = covered = 0
    for (model, id), record in run.records.items():
        grades = list(record.correct)
        for index, assessment in enumerate(record.assessments):
            if assessment.answer is None:
                continue
            answer = plain_answer(assessment.answer)
            keys = [(id, model, answer), (id, "", answer), (id, model, ""), (id, "", "")]
            if run.questions[id].question.answer not in (None, assessment.answer):
                del keys[2:]  # a trimmed answer is graded only by a label that quotes it
            matches = [key for key in keys if key in labels]
            answers += 1
            if matches:
                used.update(matches)
                covered += 1
                grades[index] = labels[matches[0]]
        records[model, id] = record.model_copy(update={"correct": grades})
    graded_by = YOUR_LABELS
    if covered < answers and run.graded_by != YOUR_LABELS:
        graded_by += f" ({covered:,} of {answers:,} answers) and {run.graded_by}"
    return replace(run, records=records, graded_by=graded_by if covered else run.graded_by)
