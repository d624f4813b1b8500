"""From an app's request and its model's draft to a stored decision, in either mode."""

from dataclasses import dataclass, replace

from demur.background import beside_the_loop, json_beside_the_loop
from demur.conversation.reading import UNUSED_SOURCES, Reading, read
from demur.core.assessment import Assessment, Stop
from demur.core.decision import Cause, Decision, Guarded, Unchecked, Usage
from demur.core.question import MAX_ANSWER_CHARACTERS, App, Question
from demur.gateway.guard_settings import GuardSettings
from demur.gateway.protocols.base import Draft
from demur.gateway.service import DecisionService
from demur.guard.exchange import Call
from demur.guard.upstream import APP_CREDENTIALS
from demur.models.served.endpoint import app_credentials
from demur.stored import digest
from demur.tracing.decisions import decision_span

_WHY_UNCHECKED: dict[Unchecked, str] = {
    "tool_calls": "the reply only calls tools",
    "no_claims": "the reply is empty",
    "structured_output": "the reply is structured output",
    "no_sources": "the request holds no sources",
}
# The kinds that `--unchecked` is about, with the cause of declining each. The others always pass.
_DECLINED_AS: dict[Unchecked, Cause] = {
    "structured_output": "nothing_to_check",
    "no_sources": "no_passages",
}
_REFUSED = Stop(outcome="abstained", cause="model_abstained", reason="the model refused")


@dataclass(frozen=True)
class Checker:
    service: DecisionService
    options: GuardSettings

    async def read(self, call: Call) -> Reading:
        """Raises `InputError` if the request is too long to check."""
        return await beside_the_loop(
            call.size,
            lambda: read(call.api.conversation(call.body), call.passages, self.options.app),
        )

    async def decide(self, call: Call, reading: Reading, draft: Draft) -> Decision:
        signed = {name: call.headers[name] for name in APP_CREDENTIALS if name in call.headers}
        lent = app_credentials.set(signed)
        try:
            with decision_span(self.service.gates.first.gate.spec.variant):
                return await self._decide(call, reading, draft)
        finally:
            app_credentials.reset(lent)

    async def _decide(self, call: Call, reading: Reading, draft: Draft) -> Decision:
        is_structured = (
            draft.has_media
            or (reading.wants_json and bool(draft.text.strip()))
            or any(reading.is_answer_tool(name) for name, _ in draft.calls)
        )
        text = _as_reviewers_see(draft) if is_structured else draft.text
        if len(text) > MAX_ANSWER_CHARACTERS:
            reason = f"the reply is longer than the {MAX_ANSWER_CHARACTERS:,} characters checked"
            return await self.fail(call, reading, reason, draft.id)
        app = App(call.body["model"], draft.served_model, self.options.masked(reading.prompt))
        question = replace(reading.question, id=call.id, answer=text, group=call.group, app=app)
        service, reuses = self.service, self.service.options.reuse_answers
        key = await json_beside_the_loop(call.size, lambda: call.key(across_users=reuses))
        # A person's words cannot stand for a call to a tool, or for JSON.
        if key and (is_structured or draft.calls):
            key, reuses = digest([key, text, draft.calls])[:32], False
        served, is_audited = service.gates.guarding(question), service.draws_for_audit()
        assessment, kind = None, None
        # The upstream was still asked, so that the reply has an id to go on from.
        if key and reuses and (reused := await service.reviewers_answer(key, question)):
            decision = reused
        elif draft.is_refusal:
            assessment = Assessment(stop=_REFUSED)
            decision = served.gate.release(question, assessment, Usage())
        elif kind := "structured_output" if is_structured else self._unchecked(reading, draft):
            served, decision = service.gates.first, self._without_a_check(question, kind)
        else:
            deciding = served.gate.decide_alone(question, always_answer=is_audited)
            decision, assessment = await deciding
        shown: dict[str, object] = {}
        if assessment and reading.has_unused_sources and decision.outcome == "abstained":
            shown["notes"] = [*decision.notes, UNUSED_SOURCES]
        if decision.cause == "no_passages" and not reading.found_in:
            assessment, kind, shown["certified"] = None, "no_sources", False
        shown["guard"] = Guarded(
            checked=decision.score is not None and not kind,
            unchecked=kind,
            sources=reading.found_in,
            shadow=self.options.shadow,
        )
        return await service.record(
            served,
            question,
            decision.model_copy(update=shown),
            assessment,
            is_audited=is_audited,
            reply_id=draft.id,
            key=key,
            draw=call.draw if self.options.shadow else None,
        )

    def _unchecked(self, reading: Reading, draft: Draft) -> Unchecked | None:
        if not draft.text.strip():
            return "tool_calls" if draft.calls else "no_claims"
        return "no_sources" if self.options.unchecked == "pass" and not reading.found_in else None

    def _without_a_check(self, question: Question, kind: Unchecked) -> Decision:
        is_declined = kind in _DECLINED_AS and self.options.unchecked == "decline"
        return Decision(
            id=question.id,
            question=question.text,
            outcome="abstained" if is_declined else "answered",
            answer=None if is_declined else question.answer or None,
            reason=f"{'declined' if is_declined else 'passed'} unchecked: {_WHY_UNCHECKED[kind]}",
            cause=_DECLINED_AS[kind] if is_declined else None,
        )

    async def fail(
        self, call: Call, reading: Reading | None, reason: str, reply_id: str | None = None
    ) -> Decision:
        question = replace(reading.question if reading else Question("", answer=""), id=call.id)
        sources, served = reading.found_in if reading else None, self.service.gates.first
        guard = Guarded(checked=False, sources=sources, shadow=self.options.shadow)
        decision = Decision(
            id=call.id, question=question.text, outcome="failed", reason=reason, guard=guard
        )
        with decision_span(served.gate.spec.variant):
            return await self.service.record(served, question, decision, reply_id=reply_id)


def _as_reviewers_see(draft: Draft) -> str:
    """Of structured output, which may be of any length."""
    parts = [draft.text, *(f"{name}({arguments})" for name, arguments in draft.calls)]
    return "\n".join(filter(None, parts))[:MAX_ANSWER_CHARACTERS]
