"""A ledger's audit sample as a run folder, which `label`, `report` and `calibrate` take."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from demur.core.assessment import Assessment
from demur.core.question import Question
from demur.desk import samples
from demur.evaluation.runs import folder as runs
from demur.evaluation.runs.folder import Example, Manifest, Record, Run
from demur.evaluation.runs.results import cells
from demur.evaluation.runs.summary import write_summary
from demur.gateway.refusals import Refusal
from demur.gateway.storage.records import Ledger, Mark, read_assessment, read_mark, read_question
from demur.gateway.storage.store import Store

MAX_POOL = 5000
_COLUMNS = ("id", "at", "question", "assessment", "mark")


@dataclass(frozen=True)
class Export:
    ledger: Ledger
    since: datetime | None
    break_began: datetime | None
    # Applies `--varies` to an app's prompt, which may have been stored before that was given.
    masked: Callable[[str], str] = str

    @property
    def name(self) -> str:
        return f"{self.ledger.name}-audit"

    def zipped(self, store: Store) -> bytes:
        """The counted part, with the whole as `pool`; or, with no counted mark, the whole."""
        id, since = self.ledger.id, self.since
        size = samples.export_size(store, id, since)
        if not size:
            message = "there is nothing to export: no request of that time is in the audit sample"
            raise Refusal(409, "nothing_marked", message)
        counted = samples.counted_audit(store, id, since, _COLUMNS)
        whole = samples.random_audit(store, id, since, _COLUMNS, MAX_POOL * (len(counted) < size))
        is_marked = any(row.mark for row in counted)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, self.name)
            self._write(folder, counted if is_marked or not whole else whole, size)
            if is_marked and whole:
                self._write(folder / runs.POOL, whole, size)
            return Path(shutil.make_archive(str(folder), "zip", scratch, self.name)).read_bytes()

    def _write(self, folder: Path, rows: list[Any], audit_size: int) -> None:
        run = self._run(folder, rows)
        runs.write_run(folder, run.manifest, run.questions.values(), run.records.values())
        counts = [cell.counts for cell in cells(run)]
        write_summary(folder / runs.SUMMARY, counts, audit_left_out=audit_size - len(rows))

    def _run(self, folder: Path, rows: list[Any]) -> Run:
        ledger = self.ledger
        arms = [arm.model_copy(update={"always_answer": True}) for arm in ledger.plan.arms]
        plan = ledger.plan.model_copy(update={"arms": arms})
        questions, records, reviewers = {}, {}, set()
        for row in rows:
            assessment = read_assessment(row.assessment)
            mark = read_mark(row.mark) if row.mark else None
            questions[row.id] = _example(self._question(row.question), assessment, mark)
            records[plan.model, row.id] = Record(
                model=plan.model,
                id=row.id,
                assessments=[assessment],
                correct=[mark.correct if mark else None],
                awaits_grades=mark is None and assessment.answer is not None,
            )
            if mark:
                reviewers.add(mark.reviewer)
        began = self.break_began
        is_mixed = began and samples.moment(rows[0].at) < began <= samples.moment(rows[-1].at)
        manifest = Manifest(
            data=self.name,
            source=ledger.id,
            hashes=runs.hashes(questions.values(), [plan]),
            graded_by=f"{', '.join(sorted(reviewers)) or 'nobody'} {runs.IN_THE_AUDIT}",
            policy=ledger.policy,
            plans=[plan],
            break_began=began if is_mixed else None,
        )
        return Run(folder, manifest, questions, records, manifest.graded_by)

    def _question(self, stored: str) -> Question:
        question = read_question(stored)
        if app := question.app:
            return replace(question, app=replace(app, prompt=self.masked(app.prompt)))
        return question


def _example(question: Question, assessment: Assessment, mark: Mark | None) -> Example:
    """The key is the candidate if that was marked right, or else the reviewer's own answer."""
    if question.answer is not None:
        is_whole = assessment.answer == question.answer
        return Example(question=question, supported=mark.correct if mark and is_whole else None)
    key = mark and (assessment.answer if mark.correct else mark.answer)
    if key in question.options:
        return Example(question=question, gold_index=question.options.index(key))
    return Example(question=question, gold=(key,) if key else (), answerable=None if mark else True)
