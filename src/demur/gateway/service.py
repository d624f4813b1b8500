"""One request's way from a question to a stored decision."""

import asyncio
import random
import uuid
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from demur.background import beside_the_loop
from demur.core.assessment import Assessment
from demur.core.decision import Decision
from demur.core.question import Question, characters_in
from demur.gate.release import noting_empty_passages
from demur.gateway.gates import ServedGate, ServedGates
from demur.gateway.metrics import Metrics
from demur.gateway.refusals import Refusal
from demur.gateway.settings import ServerSettings
from demur.gateway.storage import patience
from demur.gateway.storage.matching import request_key
from demur.gateway.storage.store import Store
from demur.gateway.watch import Watch
from demur.gateway.webhook import Webhook
from demur.tracing.decisions import decided, decision_span

Value = TypeVar("Value")


@dataclass
class DecisionService:
    gates: ServedGates
    store: Store
    options: ServerSettings
    webhook: Webhook | None = None
    metrics: Metrics = field(default_factory=Metrics)

    def __post_init__(self) -> None:
        self.watch = Watch(self.gates, self.store, self.metrics)

    async def answer(
        self,
        request: Request,
        name: str,
        question: Question,
        *,
        empty_passages: bool,
        end_user: str | None = None,
    ) -> Decision:
        """As `decide`, by the gate that suits the question. One that searches needs no passages."""
        gate = self.gates.named(name).gate
        has_none = empty_passages and not gate.spec.searches
        if has_none and self.options.decline_empty_passages:
            question = replace(question, needs_passages=True)
        elif has_none:
            question = gate.takes_empty_passages(question)
        served = await self.gates.answering(name, question, self.store.expect)
        from_memory = has_none and not question.needs_passages
        return await self.decide(
            request, served, question, from_memory=from_memory, end_user=end_user
        )

    async def decide(
        self,
        request: Request,
        served: ServedGate,
        question: Question,
        *,
        from_memory: bool = False,
        end_user: str | None = None,
    ) -> Decision:
        """An answer or an abstention, stored. Any other outcome is stored and raised as 502."""
        with decision_span(served.gate.spec.variant):
            decision = await self._stored_decision(request, served, question, from_memory, end_user)
        request.state.logged.update(
            decision=decision.id, gate=served.name, outcome=decision.outcome
        )
        if decision.outcome in ("failed", "unparseable"):
            raise Refusal(502, decision.outcome, decision.reason).about(decision)
        return decision

    async def _stored_decision(
        self,
        request: Request,
        served: ServedGate,
        question: Question,
        from_memory: bool,
        end_user: str | None,
    ) -> Decision:
        question = replace(question, id=uuid.uuid4().hex)
        searches, is_audited = served.gate.spec.searches, self.draws_for_audit()

        async def key_of(decision: Decision | None = None) -> str:
            hashing = partial(request_key, served.name, question, decision, end_user)
            return await beside_the_loop(characters_in(question), hashing)

        # A check's reply says whether the caller's answer holds, and no other can stand for it.
        reuses = self.options.reuse_answers and question.answer is None
        decision, assessment = None, None
        if reuses and not searches:
            decision = await self.reviewers_answer(await key_of(), question)
        if decision is None:
            deciding = served.gate.decide_alone(question, always_answer=is_audited)
            decision, assessment = await while_connected(request.receive, deciding)
            # What was found is part of the request, since the documents may have changed.
            reuses_now = reuses and searches and decision.outcome != "failed"
            if reuses_now and (
                reused := await self.reviewers_answer(await key_of(decision), question)
            ):
                decision, assessment = reused.model_copy(update={"usage": decision.usage}), None
            elif from_memory:
                decision = noting_empty_passages(decision)
        key = await key_of(decision) if decision.outcome == "abstained" else None
        await self.record(served, question, decision, assessment, is_audited=is_audited, key=key)
        return decision

    async def reviewers_answer(self, key: str, question: Question) -> Decision | None:
        looking = asyncio.to_thread(self.store.reusable_answer, key)
        if answer := await patience.within(patience.SECONDS_FOR_A_DECISION, looking):
            return Decision(
                id=question.id,
                question=question.text,
                outcome="answered",
                answer=answer,
                reason="a person wrote this answer, for an identical request",
                written_by="person",
            )
        return None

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
        key: str | None = None,
    ) -> None:
        """It returns once the decision is committed. With no assessment, the gate never ran.

        `key` is what identical requests share.
        """
        ledger, part = served.filing(question, assessment) if assessment else (served.ledger, None)
        sampled = assessment if is_audited and decision.outcome != "failed" else None
        add = partial(self.store.add, ledger.id, question, decision, sampled, reply_id, part, key)
        stored = await beside_the_loop(characters_in(question), add)
        await patience.within(patience.SECONDS_FOR_A_DECISION, asyncio.wrap_future(stored))
        self.metrics.decided(served.name, decision)
        decided(decision, is_stored=True)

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
