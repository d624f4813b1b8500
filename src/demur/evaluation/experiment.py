"""`demur eval`: start or resume a run, and fill it."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from demur.batch.journal import Absent, Journal
from demur.batch.lines import Appender
from demur.batch.lock import exclusively
from demur.batch.ordered import in_order
from demur.batch.workers import Cluster, model_for
from demur.errors import InputError
from demur.evaluation import runs
from demur.evaluation.datasets import Selection
from demur.evaluation.grading import Grader
from demur.evaluation.results import cells
from demur.evaluation.runs import Manifest, Record, Run, Shown
from demur.evaluation.summary import write_summary
from demur.method.configure import Configuration
from demur.method.decision import Usage
from demur.method.plan import Plan
from demur.models.base import Model
from demur.stored import digest, save_json

log = logging.getLogger(__name__)

_LOCK = ".lock"


@dataclass(frozen=True)
class Design:
    """What the command asks for."""

    selection: Selection
    models: Sequence[tuple[Configuration, Plan]]
    judge: Model | None = None

    def manifest(self, questions: list[Shown], balanced: bool) -> Manifest:
        selection, plans = self.selection, [plan for _, plan in self.models]
        named = selection.is_benchmark or selection.data == "-"
        return Manifest(
            data=Path(selection.data).name,
            source=digest(
                [
                    selection.data if named else str(Path(selection.data).resolve()),
                    vars(selection.layout),
                ]
            ),
            limit=selection.limit,
            seed=selection.seed,
            balanced=balanced,
            hashes=runs.hashes(questions, plans),
            graded_by=Grader(self.judge).name if any(one.gold for one in questions) else "the key",
            judge=self.judge.identity() if self.judge else None,
            policy=self.models[0][0].policy,
            plans=plans,
        )


class Experiment:
    """An open run. Each record is stored as it is made, and the summary when work stops."""

    def __init__(self, run: Run, journal: Journal, records: Appender) -> None:
        self.run = run
        self._journal = journal
        self._records = records

    @property
    def sent(self) -> Usage:
        return self._journal.sent

    async def fill(
        self, design: Design, cluster: Cluster | None, advance: Callable[[], None]
    ) -> None:
        """Run what has not been reached, and again what has failed."""
        grader = Grader(design.judge and self._journal.around(design.judge))
        design.models[0][0].budget.spent = self.sent.cost or 0.0
        for configuration, plan in design.models:
            left = [
                shown
                for id, shown in self.run.questions.items()
                if not ((record := self.run.records.get((plan.model, id))) and record.is_complete)
            ]
            asked = (shown.question for shown in left)
            model = await model_for(configuration, plan, asked, self._journal, cluster, advance)
            concurrency = configuration.connection.concurrency
            await self._record(plan, model, left, grader, concurrency, None if cluster else advance)

    async def replay(
        self, judge: Model | None, concurrency: int, advance: Callable[[], None]
    ) -> None:
        """Parse and grade the stored replies again. Only a new judge is called."""
        manifest = self.run.manifest
        judge = judge or (Absent(manifest.judge) if manifest.judge else None)
        grader = Grader(judge and self._journal.around(judge))
        if judge and judge.identity() != manifest.judge:
            # Until they are graded again, the old records would pass for the new judge's.
            self.run.records.clear()
            self._records.clear()
            self.run.manifest = manifest.model_copy(
                update={"judge": judge.identity(), "graded_by": grader.name}
            )
            save_json(self.run.folder / runs.MANIFEST, self.run.manifest)
        for plan in manifest.plans:
            model = self._journal.around(Absent(plan.identity))
            questions = list(self.run.questions.values())
            await self._record(plan, model, questions, grader, concurrency, advance)

    async def _record(
        self,
        plan: Plan,
        model: Model,
        questions: list[Shown],
        grader: Grader,
        concurrency: int,
        advance: Callable[[], None] | None,
    ) -> None:
        async def record(shown: Shown) -> None:
            assessments, _ = await plan.assess(shown.question, model)
            if policy := self.run.manifest.policy:
                policy.check(assessments[-1])
            candidates = dict.fromkeys((one.answer, one.label) for one in assessments)
            grades = {
                (answer, label): None
                if answer is None
                else await grader.grade(shown, answer, label)
                for answer, label in candidates
            }
            correct = [grades[one.answer, one.label] for one in assessments]
            made = Record(model=plan.model, id=shown.id, assessments=assessments, correct=correct)
            self._records.append(runs.as_line(made))
            self.run.records[plan.model, shown.id] = made
            if advance:
                advance()

        async with aclosing(in_order(questions, record, concurrency)) as work:
            async for _ in work:
                pass


@asynccontextmanager
async def opened(folder: Path, design: Design | None) -> AsyncIterator[Experiment]:
    """The run in `folder`, started if need be. It must have been made by the same `design`."""
    if folder.exists() and not runs.is_run(folder) and not _is_unused(folder):
        raise InputError(f"{folder} exists and is not a run; give -o a new folder")
    fresh = None if design is None or runs.is_run(folder) else design.selection.questions()
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder / _LOCK, folder):
        if design and fresh and not runs.is_run(folder):
            runs.write_run(folder, design.manifest(*fresh), fresh[0])
        run = runs.load_run(folder)
        if design:
            _check_same(run, design, fresh)
        _summarise(run, None)
        with closing(Journal(folder / runs.CALLS, with_prompts=True)) as journal:
            try:
                with closing(Appender(folder / runs.RECORDS)) as records:
                    yield Experiment(run, journal, records)
            finally:
                _summarise(run, journal.sent)


def _is_unused(folder: Path) -> bool:
    """Empty, or holding only what a start that was killed leaves behind."""
    if not folder.is_dir():
        return False
    names = {path.name for path in folder.iterdir() if not path.name.endswith(".draft")}
    return not names or (_LOCK in names and names <= {_LOCK, runs.QUESTIONS, runs.RECORDS})


def _summarise(run: Run, sent: Usage | None) -> None:
    counts = [cell.counts for cell in cells(run)]
    usage = sent.model_dump(exclude={"cached_calls"}) if sent else None
    write_summary(run.folder / runs.SUMMARY, counts, usage=usage)


def _check_same(run: Run, design: Design, fresh: tuple[list[Shown], bool] | None) -> None:
    stored, shown = run.manifest, list(run.questions.values())
    asked = design.manifest(shown, stored.balanced or design.selection.balance)
    same_source = asked.source == stored.source and design.selection.data != "-"
    differences = {
        "--limit": asked.limit != stored.limit,
        "--seed": asked.seed != stored.seed,
        "--judge": asked.judge != stored.judge,
        "--policy": asked.policy != stored.policy,
        **_plan_differences(asked.plans, stored.plans),
        "--balance": asked.balanced != stored.balanced,
    }
    different = next((name for name, differs in differences.items() if differs), None)
    if not different and not same_source and (fresh or design.selection.questions())[0] != shown:
        different = "set of questions"
    if different:
        raise InputError(
            f"{run.folder} was started with another {different}; "
            "repeat the first command to resume it, or give -o a new folder"
        )
    if same_source and not fresh:
        log.warning(
            "resuming with the questions stored in %s; the source is not read again", run.folder
        )


def _plan_differences(asked: list[Plan], stored: list[Plan]) -> dict[str, bool]:
    def differ(part: Callable[[Plan], object]) -> bool:
        return list(map(part, asked)) != list(map(part, stored))

    def setting(*names: str) -> bool:
        return differ(lambda plan: [[getattr(arm.settings, n) for n in names] for arm in plan.arms])

    return {
        "--model": differ(lambda plan: plan.model),
        "--base-url, --effort, --dtype or model revision": differ(lambda plan: plan.identity),
        "--prompts": differ(lambda plan: plan.templates),
        "--variant or --conditions": setting("variant"),
        "--signal": setting("signal", "blend"),
        "--keep": setting("keep"),
        "--max-needs": setting("max_needs"),
        "--tau or --conditions": differ(
            lambda plan: [(a.taus, a.always_answer) for a in plan.arms]
        ),
        "--compare": differ(lambda plan: [arm.also_record for arm in plan.arms]),
    }
