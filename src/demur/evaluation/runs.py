"""The run folder, and what it holds."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from demur.batch.lines import whole_lines
from demur.errors import InputError
from demur.files.questions import Item
from demur.method.assessment import Assessment
from demur.method.decision import Frozen
from demur.method.plan import Plan
from demur.method.policy import Policy
from demur.method.question import Question
from demur.stored import digest, first_problem, load_json, replacing, save_json
from demur.version import __version__

log = logging.getLogger(__name__)

MANIFEST = "manifest.json"
QUESTIONS = "questions.jsonl"
CALLS = "calls.jsonl"
RECORDS = "records.jsonl"
SUMMARY = "summary.json"


class Shown(Frozen):
    """A question as the model saw it, with its key."""

    question: Question
    gold: tuple[str, ...] = ()
    gold_index: int | None = None
    category: str | None = None

    @classmethod
    def of(cls, item: Item) -> "Shown":
        return cls(
            question=item.question,
            gold=item.gold,
            gold_index=item.gold_index,
            category=item.category,
        )

    @property
    def id(self) -> str:
        return self.question.id or ""

    @property
    def gold_text(self) -> str:
        if self.gold_index is None:
            return " | ".join(self.gold)
        return self.question.options[self.gold_index]


class Manifest(Frozen):
    format_version: int = 1
    demur_version: str = __version__
    # The benchmark's or the file's name, and a hash of the file's path, to know it again by.
    data: str
    source: str = ""
    limit: int | None = None
    seed: int | None = None
    balanced: bool = False
    # Of the question ids, the questions with their options as shown, and the prompts.
    hashes: dict[str, str]
    # Who graded open answers, as it reads in a sentence, and the judge's identity if one did.
    graded_by: str
    judge: dict[str, str] | None = None
    policy: Policy | None = None
    plans: list[Plan]


class Record(Frozen):
    """One model on one question. The lists follow the arms of the model's plan."""

    model: str
    id: str
    assessments: list[Assessment]
    # Whether each candidate answer is right. None where there is none, or it is not graded yet.
    correct: list[bool | None]

    @property
    def is_complete(self) -> bool:
        return not any(
            (assessment.stop and assessment.stop.outcome == "failed")
            or (assessment.answer is not None and correct is None)
            for assessment, correct in zip(self.assessments, self.correct, strict=True)
        )


@dataclass
class Run:
    folder: Path
    manifest: Manifest
    # By id, in order.
    questions: dict[str, Shown]
    # By model and id. A question that has not been reached has no record.
    records: dict[tuple[str, str], Record]
    # Who graded, once any labels are applied.
    graded_by: str

    @property
    def unfinished(self) -> int:
        """How many pairs of model and question have failed, or have not been reached."""
        complete = sum(record.is_complete for record in self.records.values())
        return len(self.questions) * len(self.manifest.plans) - complete


def hashes(questions: Iterable[Shown], plans: list[Plan]) -> dict[str, str]:
    shown = [(one.id, one.question.text, one.question.options) for one in questions]
    return {
        "question_ids": digest([id for id, _, _ in shown]),
        "options": digest(shown),
        "prompts": digest(plans[0].templates),
    }


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def write_run(
    folder: Path, manifest: Manifest, questions: Iterable[Shown], records: Iterable[Record] = ()
) -> None:
    """The manifest goes last, so that a folder that has one is whole."""
    write_lines(folder / QUESTIONS, questions)
    write_lines(folder / RECORDS, records)
    save_json(folder / MANIFEST, manifest)


def as_line(entry: Frozen) -> str:
    return entry.model_dump_json(exclude_defaults=True)


def write_lines(path: Path, entries: Iterable[Frozen]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(as_line(entry) + "\n" for entry in entries)


def load_run(folder: Path) -> Run:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run: it has no {MANIFEST}; make one with demur eval")
    manifest = load_json(folder / MANIFEST, Manifest)
    try:
        shown = [Shown.model_validate_json(line) for _, line in whole_lines(folder / QUESTIONS)]
    except ValidationError as error:
        raise InputError(f"{folder / QUESTIONS} is damaged: {first_problem(error)}") from error
    if hashes(shown, manifest.plans)["options"] != manifest.hashes.get("options"):
        raise InputError(f"{folder / QUESTIONS} is not as the run wrote it; restore it")
    questions = {one.id: one for one in shown}
    return Run(
        folder, manifest, questions, _records(folder, manifest, questions), manifest.graded_by
    )


def _records(
    folder: Path, manifest: Manifest, questions: dict[str, Shown]
) -> dict[tuple[str, str], Record]:
    """A later line for the same model and question replaces an earlier one."""
    arms = {plan.model: len(plan.arms) for plan in manifest.plans}
    read = TypeAdapter(Record).validate_json
    records = {}
    for _, line in whole_lines(folder / RECORDS):
        try:
            record = read(line)
        except ValidationError:
            log.warning("a damaged line of %s counts as a question not yet run", folder / RECORDS)
            continue
        sizes = {len(record.assessments), len(record.correct), arms.get(record.model)}
        if record.id in questions and len(sizes) == 1:
            records[record.model, record.id] = record
    return records
