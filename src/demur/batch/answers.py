"""`demur answer`: a file of questions to a file of decisions."""

import glob
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from pathlib import Path

from demur.batch.journal import Journal
from demur.batch.lock import exclusively
from demur.batch.ordered import in_order
from demur.batch.workers import Cluster, model_for
from demur.files.output import write_decisions
from demur.files.questions import Item, QuestionFile
from demur.method.answerer import Answerer
from demur.method.decision import Decision, Outcome, Usage
from demur.stored import digest


@dataclass
class Tally:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    first_failure: str | None = None
    sent: Usage = field(default_factory=Usage)


def progress_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


async def answer_file(
    answerer: Answerer,
    questions: QuestionFile,
    output: Path,
    tally: Tally,
    *,
    cluster: Cluster | None,
    advance: Callable[[], None],
) -> None:
    """The output appears once every question has a row. Progress stays while any has failed."""
    folder = progress_folder(output)
    folder.mkdir(parents=True, exist_ok=True)
    # The journal's keys leave out shapes, and only this setting can change one alone.
    calls = folder / f"calls-{digest(answerer.plan.arms[0].settings.max_needs)[:8]}.v1.jsonl"
    with (
        exclusively(folder / "lock", output),
        closing(Journal(calls, with_prompts=False)) as journal,
    ):
        for draft in output.parent.glob(f".{glob.escape(output.name)}.*.draft"):
            draft.unlink()  # left by a process that was killed
        configuration = answerer.configuration
        configuration.budget.spent = journal.sent.cost or 0.0
        asked = (item.question for item in questions)
        try:
            answerer.model = await model_for(
                configuration, answerer.plan, asked, journal, cluster, advance
            )
            await _write_all(answerer, questions, output, tally, None if cluster else advance)
        finally:
            tally.sent = journal.sent
            if not calls.stat().st_size:
                shutil.rmtree(folder)
    if not tally.first_failure:
        shutil.rmtree(folder, ignore_errors=True)


async def _write_all(
    answerer: Answerer,
    questions: QuestionFile,
    output: Path,
    tally: Tally,
    advance: Callable[[], None] | None,
) -> None:
    async def decide(item: Item) -> tuple[Item, Decision]:
        decision = (await answerer.answer(item.question)).decision
        if advance:
            advance()
        return item, decision

    decisions = in_order(questions, decide, answerer.configuration.connection.concurrency)
    with write_decisions(output, questions.columns) as write:
        async with aclosing(decisions):
            async for item, decision in decisions:
                write(item, decision)
                tally.outcomes[decision.outcome] += 1
                if decision.outcome == "failed" and not tally.first_failure:
                    tally.first_failure = f"question {decision.id}: {decision.reason}"
