"""One request's way from a question to a stored decision."""

import asyncio
import random
import uuid
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from demur.core.assessment import Assessment
from demur.core.decision import Decision
from demur.core.question import Question
from demur.gate.release import noting_empty_passages
from demur.gateway.gates import ServedGate, ServedGates
from demur.gateway.metrics import Metrics
from demur.gateway.refusals import Refusal
from demur.gateway.settings import ServerSettings
from demur.gateway.storage.store import Store
from demur.gateway.watch import Watch

Value = TypeVar("Value")


@dataclass
class DecisionService:
    gates: ServedGates
    store: Store
    options: ServerSettings
    metrics: Metrics = field(default_factory=Metrics)

    def __post_init__(self) -> None:
        self.watch = Watch(self.gates, self.store, self.metrics)

    async def answer(
        self, request: Request, name: str, question: Question, *, empty_passages: bool
    ) -> Decision:
        """As `decide`, by the gate that suits the question. One that searches needs no passages."""
        gate = self.gates.named(name).gate
        has_none = empty_passages and not gate.spec.searches
        if has_none and self.options.decline_empty_passages:
            question = replace(question, needs_passages=True)
        elif has_none:
            question = gate.takes_empty_passages(question)
        served = await self.gates.answering(name, question, self.store.register)
        from_memory = has_none and not question.needs_passages
        return await self.decide(request, served, question, from_memory=from_memory)

    async def decide(
        self, request: Request, served: ServedGate, question: Question, *, from_memory: bool = False
    ) -> Decision:
        """An answer or an abstention, stored. Any other outcome is stored and raised as 502."""
        question = replace(question, id=uuid.uuid4().hex)
        is_audited = self.draws_for_audit()
        deciding = served.gate.decide_alone(question, always_answer=is_audited)
        decision, assessment = await while_connected(request.receive, deciding)
        if from_memory:
            decision = noting_empty_passages(decision)
        await self.record(served, question, decision, assessment, is_audited=is_audited)
        request.state.logged.update(
            decision=decision.id, gate=served.name, outcome=decision.outcome
        )
        if decision.outcome in ("failed", "unparseable"):
            raise Refusal(502, decision.outcome, decision.reason).about(decision)
        return decision

    def draws_for_audit(self) -> bool:
        """Ask before the gate runs, so that nothing about the outcome can sway the draw."""
        return random.random() < self.options.audit_share

    async def record(
        self,
        served: ServedGate,
        question: Question,
        decision: Decision,
        assessment: Assessment | None = None,
        *,
        is_audited: bool = False,
        reply_id: str | None = None,
    ) -> None:
        """It returns once the decision is committed. With no assessment, the gate never ran."""
        ledger, part = served.filing(question, assessment) if assessment else (served.ledger, None)
        sampled = assessment if is_audited and decision.outcome != "failed" else None
        stored = self.store.add(ledger.id, question, decision, sampled, reply_id, part)
        await asyncio.wrap_future(stored)
        self.metrics.decided(served.name, decision)

    def abstention(self, served: ServedGate) -> str:
        return self.options.abstention or served.gate.abstention


async def while_connected(receive: Receive, work: Awaitable[Value]) -> Value:
    """The body has been read, so all that can still arrive is the client's leaving."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
    finally:
        working.cancel()
        leaving.cancel()
    return working.result()
