"""Making a batch's calls on Ray Data. Workers need no shared disk: each question goes out with
the replies that it already has, and the new ones come back to the driver's journal."""

import asyncio
import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import ray

from demur import background
from demur.batch.journal import Absent, Journal, call_key
from demur.batch.ordered import in_order
from demur.batch.workers import Cluster
from demur.errors import DemurError, InputError, ModelError
from demur.method.configure import Configuration, cache_path
from demur.method.flags import Flags
from demur.method.plan import Plan
from demur.method.question import Question
from demur.models.base import CallFailed, Connection, Model, Reply, Request, Wrapper
from demur.models.budget import Budget
from demur.models.providers import open_model

# A block is what a killed worker loses, and what a worker needs to keep its calls in flight.
_BLOCK_PER_CALL = 4
_MAX_BLOCK = 256


@dataclass
class _Block:
    questions: list[Question] = field(default_factory=list)
    known: dict[str, Reply] = field(default_factory=dict)


@dataclass
class _Outcome:
    exchanges: list[tuple[Request, Reply]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    finished: int = 0
    # Why this worker can make no further call, and the questions that it leaves.
    stopped: str | None = None
    left: list[Question] = field(default_factory=list)


class _Noting(Wrapper):
    """Serves known replies, and notes every other call's end."""

    def __init__(
        self, inner: Model, known: Callable[[str], Reply | None], outcome: _Outcome
    ) -> None:
        super().__init__(inner)
        self._known = known
        self._outcome = outcome
        self.used: dict[str, Reply] = {}

    async def complete(self, request: Request) -> Reply:
        key = call_key(self.identity(), request)
        if reply := self._known(key):
            self.used[key] = reply
            return reply
        try:
            reply = await self.inner.complete(request)
        except CallFailed as failure:
            self._outcome.failures[key] = str(failure)
            raise
        self._outcome.exchanges.append((request, reply))
        return reply


class _Worker:
    """A Ray actor: one model, for as long as the worker lives."""

    def __init__(self, connection: Connection, flags: Flags, plan: Plan) -> None:
        self._plan, self._concurrency = plan, connection.concurrency
        self._stopped: str | None = None
        try:
            self._model = open_model(
                connection, cache=cache_path(flags), budget=Budget(flags.budget)
            )
            if self._model.identity() != plan.identity:
                self._stopped = f"a worker has {self._model.identity()}, not {plan.identity}"
        except DemurError as error:
            self._stopped = f"on a worker: {error}"
        if flags.budget is not None and ray.get_runtime_context().was_current_actor_reconstructed:
            self._stopped = "a worker was restarted, and lost count of its budget; run again"

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        return {"outcome": pickle.dumps(background.run(self._work(pickle.loads(row["block"]))))}

    async def _work(self, block: _Block) -> _Outcome:
        outcome = _Outcome()
        if not self._stopped:
            model = _Noting(self._model, block.known.get, outcome)
            try:
                async for _ in in_order(
                    block.questions, lambda one: self._plan.assess(one, model), self._concurrency
                ):
                    pass
            except DemurError as error:
                self._stopped = str(error)
        if self._stopped:
            return replace(outcome, stopped=self._stopped, left=block.questions)
        return replace(outcome, finished=len(block.questions))


async def fill_journal(
    configuration: Configuration,
    plan: Plan,
    questions: Iterable[Question],
    journal: Journal,
    cluster: Cluster,
    advance: Callable[[], None],
) -> dict[str, str]:
    """Returns why each call that is still not in the journal failed."""
    size = min(_BLOCK_PER_CALL * configuration.connection.concurrency, _MAX_BLOCK)
    budget, failures = configuration.budget, dict[str, str]()
    # With a budget, what some workers have left is divided again for the questions of the others.
    while blocks := await _unfinished(plan, questions, journal, size, advance):
        budget.spent, budget.known = journal.sent.cost or 0.0, journal.sent.cost is not None
        calls_before = journal.sent.calls
        budget.refuse_if_spent()
        outcomes = _on_cluster(configuration, plan, blocks, cluster)
        questions, stopped = list[Question](), None
        while outcome := await asyncio.to_thread(next, outcomes, None):
            _write_down(outcome, plan, journal)
            failures |= outcome.failures
            questions += outcome.left
            stopped = stopped or outcome.stopped
            for _ in range(outcome.finished):
                advance()
        if stopped and (budget.limit is None or journal.sent.calls == calls_before):
            raise ModelError(stopped)
    return failures


def _write_down(outcome: _Outcome, plan: Plan, journal: Journal) -> None:
    # The copy that was paid for goes first, where several questions made the same call.
    for request, reply in sorted(outcome.exchanges, key=lambda exchange: exchange[1].cached):
        key = call_key(plan.identity, request)
        if journal.peek(key) is None:
            journal.write(key, plan.model, request, reply)


async def _unfinished(
    plan: Plan,
    questions: Iterable[Question],
    journal: Journal,
    size: int,
    advance: Callable[[], None],
) -> list[bytes]:
    blocks, remaining = [], iter(questions)
    while batch := list(islice(remaining, size)):
        block = _Block()
        for question in batch:
            outcome = _Outcome()
            model = _Noting(Absent(plan.identity), journal.peek, outcome)
            await plan.assess(question, model)
            if outcome.failures:
                block.questions.append(question)
                block.known |= model.used
            else:
                advance()
        if block.questions:
            blocks.append(pickle.dumps(block))
    return blocks


def _on_cluster(
    configuration: Configuration, plan: Plan, blocks: list[bytes], cluster: Cluster
) -> Iterator[_Outcome]:
    _connect(cluster.address)
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    gpus = int(ray.cluster_resources().get("GPU", 0)) if plan.model.startswith("local:") else 0
    workers = min(cluster.workers or gpus or max(len(nodes), 1), len(blocks))
    dataset = ray.data.from_items(
        [{"block": block} for block in blocks], override_num_blocks=len(blocks)
    )
    mapped = dataset.map(
        _Worker,
        fn_constructor_args=(*_share(configuration, plan, workers), plan),
        compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1),
        num_gpus=1 if gpus else 0,
        # A worker for a served model mostly waits, so it reserves no core.
        num_cpus=1 if plan.model.startswith("local:") else 0.01,
        scheduling_strategy="SPREAD",
    )
    try:
        for batch in mapped.iter_batches(batch_size=None, prefetch_batches=0):
            yield from map(pickle.loads, batch["outcome"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise DemurError(f"Ray gave up ({cause}); run the same command to carry on") from error


def _share(configuration: Configuration, plan: Plan, workers: int) -> tuple[Connection, Flags]:
    """One worker's part of the limits."""
    connection, budget = configuration.connection, configuration.budget
    rate = connection.requests_per_minute
    connection = replace(
        connection,
        dtype=plan.identity.get("dtype"),
        concurrency=connection.concurrency
        if "dtype" in plan.identity
        else max(connection.concurrency // workers, 1),
        requests_per_minute=rate and rate / workers,
    )
    left = None if budget.limit is None else (budget.limit - budget.spent) / workers
    return connection, Flags(cache=configuration.flags.cache, budget=left)


def _connect(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"no Ray cluster answers at {address}; start one with ray start"
        ) from error
    context: Any = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
