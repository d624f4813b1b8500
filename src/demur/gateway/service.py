"""One request's way from a question to a stored decision."""

import asyncio
import random
import uuid
from dataclasses import dataclass, field, replace

from starlette.requests import ClientDisconnect, Request

from demur.gateway.gates import Gate, Gates
from demur.gateway.metrics import Metrics
from demur.gateway.options import Options
from demur.gateway.refusals import Refusal
from demur.gateway.storage.store import Store
from demur.method.decision import Decision
from demur.method.question import Question


@dataclass
class Service:
    gates: Gates
    store: Store
    options: Options
    metrics: Metrics = field(default_factory=Metrics)

    async def decide(self, request: Request, gate: Gate, question: Question) -> Decision:
        """An answer or an abstention, stored. Any other outcome is stored and raised as 502."""
        question = replace(question, id=uuid.uuid4().hex)
        # Drawn before the model is called, so that nothing about the outcome can sway it.
        audited = random.random() < self.options.audit_share
        answering = asyncio.create_task(gate.answerer.answer_alone(question, always_answer=audited))
        # The body has been read, so all that can still arrive is the client's leaving.
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not answering.done():
                raise ClientDisconnect
        finally:
            answering.cancel()
            leaving.cancel()
        result = answering.result()
        decision = result.decision
        sampled = result.assessment if audited and decision.outcome != "failed" else None
        stored = self.store.add(gate.ledger_for(question).id, question, decision, sampled)
        await asyncio.wrap_future(stored)
        self.metrics.decided(gate.name, decision)
        request.state.logged.update(decision=decision.id, gate=gate.name, outcome=decision.outcome)
        if decision.outcome in ("failed", "unparseable"):
            raise Refusal(502, decision.outcome, decision.reason, beside={"demur": decision})
        return decision

    def abstention(self, gate: Gate) -> str:
        return self.options.abstention or gate.answerer.abstention
