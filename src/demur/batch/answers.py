"""`demur answer` and `demur check`: a file of questions to a file of decisions."""

from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path

from demur.batch.accounts import accounted
from demur.batch.cluster import Cluster
from demur.batch.ordered import in_order
from demur.batch.progress import progress_of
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


async def answer_file(
    gate: Gate,
    questions: ItemFile,
    output: Path,
    totals: Totals,
    *,
    cluster: Cluster | None,
    advance: Callable[[], None],
) -> Path:
    """Returns where the rows are, once every question has one."""
    with progress_of(output) as progress:
        calls = progress.folder / progress_file(gate.spec.max_needs)
        with accounted(calls, with_prompts=False) as accounts:
            accounts.keep(gate.budget)
            asked = (item.question for item in questions)
            try:
                gate.models = await models_for(
                    gate, gate.plan_of_calls, asked, accounts.journal, cluster, advance
                )
                step = None if cluster else advance
                await _write_all(gate, questions, progress.rows, totals, step)
            finally:
                totals.sent = accounts.sent
        return progress.deliver(whole=not totals.first_failure)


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
