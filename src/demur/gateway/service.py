"""One request's way from a question to a stored decision."""

import asyncio
import random
import uuid
from dataclasses import dataclass, field, replace

from starlette.requests import ClientDisconnect, Request

from demur.core.decision import Decision
from demur.core.question import Question
from demur.gate.release import noting_empty_passages
from demur.gateway.gates import ServedGate, ServedGates
from demur.gateway.metrics import Metrics
from demur.gateway.refusals import Refusal
from demur.gateway.settings import ServerSettings
from demur.gateway.storage.store import Store


@dataclass
class DecisionService:
    gates: ServedGates
    store: Store
    options: ServerSettings
    metrics: Metrics = field(default_factory=Metrics)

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
        # Drawn before the model is called, so that nothing about the outcome can sway it.
        audited = random.random() < self.options.audit_share
        answering = asyncio.create_task(served.gate.decide_alone(question, always_answer=audited))
        # The body has been read, so all that can still arrive is the client's leaving.
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not answering.done():
                raise ClientDisconnect
        finally:
            answering.cancel()
            leaving.cancel()
        decision, assessment = answering.result()
        if from_memory:
            decision = noting_empty_passages(decision)
        sampled = assessment if audited and decision.outcome != "failed" else None
        stored = self.store.add(
            served.ledger_for(question, assessment).id, question, decision, sampled
        )
        await asyncio.wrap_future(stored)
        self.metrics.decided(served.name, decision)
        request.state.logged.update(
            decision=decision.id, gate=served.name, outcome=decision.outcome
        )
        if decision.outcome in ("failed", "unparseable"):
            raise Refusal(502, decision.outcome, decision.reason, beside={"demur": decision})
        return decision

    def abstention(self, served: ServedGate) -> str:
        return self.options.abstention or served.gate.abstention
