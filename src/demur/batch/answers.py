"""`demur answer` and `demur check`: a file of questions to a file of decisions."""

import glob
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from demur.batch.cluster import Cluster
from demur.batch.journal import Journal
from demur.batch.lock import exclusively
from demur.batch.ordered import in_order
from demur.batch.workers import models_for
from demur.core.decision import Decision, Outcome, Usage
from demur.files.groups import cell_in, short_cells
from demur.files.output import write_decisions
from demur.files.questions import Item, ItemFile
from demur.formats.calls import progress_file
from demur.gate.gate import Gate


@dataclass
class Totals:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    first_failure: str | None = None
    sent: Usage = field(default_factory=Usage)


def progress_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


async def answer_file(
    gate: Gate,
    questions: ItemFile,
    output: Path,
    totals: Totals,
    *,
    cluster: Cluster | None,
    advance: Callable[[], None],
) -> None:
    """The output appears once every question has a row. Progress stays while any has failed."""
    folder = progress_folder(output)
    folder.mkdir(parents=True, exist_ok=True)
    calls = folder / progress_file(gate.spec.max_needs)
    with (
        exclusively(folder / "lock", output),
        closing(Journal(calls, with_prompts=False)) as journal,
    ):
        for draft in output.parent.glob(f".{glob.escape(output.name)}.*.draft"):
            draft.unlink()  # left by a process that was killed
        gate.budget.spent = journal.sent.cost or 0.0
        asked = (item.question for item in questions)
        try:
            gate.models = await models_for(
                gate, gate.plan_of_calls, asked, journal, cluster, advance
            )
            await _write_all(gate, questions, output, totals, None if cluster else advance)
        finally:
            totals.sent = journal.sent
            if not calls.stat().st_size:
                shutil.rmtree(folder)
    if not totals.first_failure:
        shutil.rmtree(folder, ignore_errors=True)


async def _write_all(
    gate: Gate,
    questions: ItemFile,
    output: Path,
    totals: Totals,
    advance: Callable[[], None] | None,
) -> None:
    async def decide(item: Item) -> tuple[Item, Decision]:
        question = item.question
        if by := gate.policy and gate.policy.by:
            question = replace(question, group=cell_in(short_cells(item.row), by))
        decision, _ = await gate.decide(question)
        if advance:
            advance()
        return item, decision

    decisions = in_order(questions, decide, gate.settings.concurrency)
    with write_decisions(output, questions.columns, gate.spec) as write:
        async with aclosing(decisions):
            async for item, decision in decisions:
                write(item, decision)
                totals.outcomes[decision.outcome] += 1
                if decision.outcome == "failed" and not totals.first_failure:
                    totals.first_failure = f"question {decision.id}: {decision.reason}"
