"""A ledger's audit sample as a run folder, which `report` and `calibrate` take as it is."""

import shutil
import tempfile
from pathlib import Path

from demur.core.assessment import Assessment
from demur.core.question import Question
from demur.evaluation.runs import folder as runs
from demur.evaluation.runs.folder import Example, Manifest, Record, Run
from demur.evaluation.runs.results import cells
from demur.evaluation.runs.summary import write_summary
from demur.gateway.refusals import Refusal
from demur.gateway.storage import samples
from demur.gateway.storage.records import Ledger, Mark, read_assessment, read_mark, read_question
from demur.gateway.storage.store import Store


def folder_name(ledger: Ledger) -> str:
    return f"{ledger.name}-audit"


def zipped_run(store: Store, ledger: Ledger) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        run = _run(store, ledger, Path(scratch, folder_name(ledger)))
        runs.write_run(run.folder, run.manifest, run.questions.values(), run.records.values())
        left_out = samples.audit_size(store, ledger.id) - len(run.questions)
        counts = [cell.counts for cell in cells(run)]
        write_summary(run.folder / runs.SUMMARY, counts, audit_left_out=left_out)
        archive = shutil.make_archive(str(run.folder), "zip", scratch, run.folder.name)
        return Path(archive).read_bytes()


def _run(store: Store, ledger: Ledger, folder: Path) -> Run:
    (arm,) = ledger.plan.arms
    plan = ledger.plan.model_copy(update={"arms": [arm.model_copy(update={"always_answer": True})]})
    questions, records, reviewers = {}, {}, set()
    for row in samples.counted_audit(store, ledger.id, "id", "question", "assessment", "mark"):
        assessment = read_assessment(row.assessment)
        mark = read_mark(row.mark) if row.mark else None
        questions[row.id] = _example(read_question(row.question), assessment, mark)
        grade = mark.correct if mark else None
        records[plan.model, row.id] = Record(
            model=plan.model, id=row.id, assessments=[assessment], correct=[grade]
        )
        if mark:
            reviewers.add(mark.reviewer)
    if not reviewers:
        message = "there is nothing to export yet; mark this gate's audit, oldest first"
        raise Refusal(409, "nothing_marked", message)
    manifest = Manifest(
        data=folder.name,
        source=ledger.id,
        hashes=runs.hashes(questions.values(), [plan]),
        graded_by=f"{', '.join(sorted(reviewers))} in the gateway's audit",
        policy=ledger.policy,
        plans=[plan],
    )
    return Run(folder, manifest, questions, records, manifest.graded_by)


def _example(question: Question, assessment: Assessment, mark: Mark | None) -> Example:
    """The key is the candidate if that was marked right, or else the reviewer's own answer."""
    if question.answer is not None:
        is_whole = assessment.answer == question.answer
        return Example(question=question, supported=mark.correct if mark and is_whole else None)
    key = mark and (assessment.answer if mark.correct else mark.answer)
    if key in question.options:
        return Example(question=question, gold_index=question.options.index(key))
    return Example(question=question, gold=(key,) if key else ())
