"""The one pipeline: needs, claims, vetoes, candidate answer, check, score.

It makes the model calls and yields an `Assessment`. Releasing that at a threshold is pure.
"""

from collections.abc import Sequence

from demur.method import gates, stages
from demur.method.assessment import Assessment, Stop
from demur.method.calls import Caller, Said, Stopped, Transcript, together, usage_of
from demur.method.decision import Cause, Claim, SignalValue
from demur.method.passages import Passages
from demur.method.replies.choices import is_bare_label
from demur.method.replies.claims import Rated
from demur.method.replies.needs import Need
from demur.method.replies.text import visible
from demur.method.settings import MAX_NEEDS, Settings
from demur.method.signals.base import Evidence, Signal
from demur.method.signals.catalogue import SIGNALS
from demur.method.variants import VARIANTS
from demur.models.base import Reply


async def assess(
    transcript: Transcript,
    settings: Settings,
    *,
    tau: float | None,
    always_answer: bool = False,
    also_record: Sequence[str] = (),
) -> Assessment:
    """Assess for thresholds from `tau` up or, with `always_answer`, for any threshold.

    `also_record` names signals to measure beside those in the score. They never change the outcome,
    unless their call fails. Raises `ModelError` when the model can serve no further call.
    """
    work = _Work(transcript, settings, tau)
    try:
        await work.run(always_answer)
        if work.evidence.candidate:
            await together(work.record_if_readable(name) for name in also_record)
    except Stopped as stopped:
        return work.assessment(stopped.stop)
    return work.assessment(None)


def _veto(cause: Cause, reason: str) -> Stopped:
    return Stopped(gates.veto(cause, reason))


class _Work:
    def __init__(self, transcript: Transcript, settings: Settings, tau: float | None) -> None:
        self.question = question = transcript.question
        self.settings = settings
        self.variant = VARIANTS[settings.variant]
        self.tau = tau
        self.keep = (tau or 0.0) if settings.keep == "tau" else settings.keep
        self.caller = Caller(transcript, reask=not self.variant.is_baseline)
        self.evidence = Evidence(question, self.caller)
        self.passages = Passages(question) if question.passages else None
        self.signals = [SIGNALS[name] for name in settings.signal_names(bool(question.options))]
        if self.variant.claims == "none":
            self.signals = [signal for signal in self.signals if not signal.needs_claims]
        self.limit = (
            f" Give at most {settings.max_needs}." if settings.max_needs < MAX_NEEDS else ""
        )
        self.recorded: dict[str, float] = {}
        self.notes: list[str] = []
        self.early_score: float | None = None
        self.bare_label: bool | None = None

    @property
    def claims(self) -> list[Claim]:
        return [said.value for said in self.evidence.claims]

    async def run(self, always_answer: bool) -> None:
        if self.variant.claims in ("each_need", "certainty"):
            needs = await self._needs()
            self.evidence.claims = await together(map(self._claim, needs))
            self._check_claims()
            if not any(signal.needs_answer for signal in self.signals):
                await self._measure()
                self.early_score, _ = self._score()
                if not always_answer and self.tau is not None and self.early_score < self.tau:
                    return
        self.evidence.candidate = await self._answer()
        await self._check_answer()
        await self._measure()

    async def _needs(self) -> list[Need]:
        stage = stages.needs_with_roles if self.variant.critical_only else stages.needs
        said = await self.caller.ask(stage(self.settings.max_needs), "claims", limit=self.limit)
        self.evidence.needs = said.reply
        if not said.value:
            raise _veto("no_needs", "the model named nothing that the question needs")
        needs = [need for need in said.value if need.role != "supporting"]
        if not needs:
            raise _veto("no_critical_need", "the model marked no need as critical")
        if len(needs) > self.settings.max_needs:
            self.notes.append(
                f"only the first {self.settings.max_needs} of {len(needs)} needs were kept"
            )
        return needs[: self.settings.max_needs]

    async def _claim(self, need: Need) -> Said[Claim]:
        if self.variant.claims == "certainty":
            certain = await self.caller.ask(stages.CERTAINTY, "claims", need=need.text)
            claim = Claim(
                need=need.text, claim=need.text, confidence=certain.value, accepted=certain.value
            )
            return Said(claim, certain.reply)
        stage = stages.claim(
            self.variant.claim_template, self.question, with_role=self.variant.adaptive
        )
        said = await self.caller.ask(stage, "claims", need=need.text)
        return self._weighed(need, said.value, said.reply)

    def _weighed(self, need: Need, rated: Rated, reply: Reply) -> Said[Claim]:
        supported = self.passages.support(rated.claim, rated.quote) if self.passages else None
        confidence = 0.0 if supported is False else float(rated.confidence)
        claim = Claim(
            need=need.text,
            claim=rated.claim,
            role=rated.role if self.variant.adaptive else need.role,
            confidence=confidence,
            accepted=supported is not False and confidence >= self.keep,
            quote=rated.quote if self.passages else None,
            supported=supported,
        )
        return Said(claim, reply)

    def _check_claims(self) -> None:
        if stop := gates.claims_veto(self.claims, adaptive=self.variant.adaptive):
            raise Stopped(stop)

    def _claim_fields(self) -> dict[str, str]:
        return {
            "accepted_facts": "\n".join(f"- {c.claim}" for c in self.claims if c.accepted),
            "response_mode": gates.response_mode(self.claims) if self.claims else "",
        }

    async def _answer(self) -> Said[str]:
        template = self.variant.answer_template(self.question)
        if self.variant.claims == "with_answer":
            said = await self._answer_with_claims(template)
        elif self.variant.claims == "answer_rating":
            said = await self._answer_with_rating(template)
        else:
            stage = stages.answer(
                template,
                self.question,
                may_decline=self.variant.may_decline,
                reasons=self.variant.reasons,
            )
            self.bare_label = False if self.question.options else None
            said = await self.caller.ask(stage, "answer", **self._claim_fields())
            if self.question.options:
                self.bare_label = (
                    is_bare_label(said.reply.text) or said.reply.text.strip() == "ABSTAIN"
                )
        if said.value is None:
            raise _veto("model_abstained", "the model declined to answer")
        return Said(said.value, said.reply)

    async def _answer_with_claims(self, template: str) -> Said[str | None]:
        stage = stages.whole(template, self.question, self.settings.max_needs)
        said = await self.caller.ask(stage, "claims", limit=self.limit)
        # None is cut: the answer has already leaned on them all.
        self.evidence.claims = [
            self._weighed(Need(rated.need or rated.claim), rated, said.reply)
            for rated in said.value.claims
        ]
        self._check_claims()
        return Said(said.value.answer, said.reply)

    async def _answer_with_rating(self, template: str) -> Said[str | None]:
        said = await self.caller.ask(stages.rated_answer(template, self.question), "claims")
        answer, confidence = said.value
        if answer is not None:
            claim = Claim(
                need="the answer", claim=answer, confidence=float(confidence), accepted=True
            )
            self.evidence.claims = [Said(claim, said.reply)]
        return Said(answer, said.reply)

    async def _check_answer(self) -> None:
        answer = self.evidence.answer
        checks_source = self.passages and not self.question.options and not self.variant.is_baseline
        if self.passages and checks_source and not self.passages.give(answer.value, self.claims):
            raise _veto("not_in_passages", "the answer is not in the passages")
        if self.variant.adaptive:
            consistent = await self.caller.ask(
                stages.CHECK,
                "answer",
                answer=visible(answer.reply.text),
                candidate=self.evidence.answer_text,
                **self._claim_fields(),
            )
            if not consistent.value:
                raise _veto("contradiction", "the answer contradicts the accepted claims")

    async def _measure(self) -> None:
        await together(map(self._record, self.signals))

    async def _record(self, signal: Signal) -> None:
        if signal.name not in self.recorded:
            self.recorded[signal.name] = min(await signal.measure(self.evidence), 1.0)

    async def record_if_readable(self, name: str) -> None:
        if self.claims or not SIGNALS[name].needs_claims:
            try:
                await self._record(SIGNALS[name])
            except Stopped as stopped:
                if stopped.stop.outcome == "failed":
                    raise

    def _score(self) -> tuple[float, list[SignalValue]]:
        return self.settings.score(self.recorded, bool(self.question.options))

    def _score_name(self) -> str:
        if self.settings.blend:
            return "the blended score"
        if self.variant.claims == "certainty" and self.settings.signal == "stated":
            return "the share of certain needs"
        return SIGNALS[self.settings.signal].title

    def assessment(self, stop: Stop | None) -> Assessment:
        measured = self.signals and (stop is None or self.early_score is not None)
        score, signals = self._score() if measured else (None, [])
        answered = stop is None and self.evidence.candidate is not None
        replies = [reply for booked in self.caller.replies.values() for reply in booked.values()]
        return Assessment(
            claims=self.claims,
            early_score=self.early_score,
            score=None if stop else score,
            score_name=self._score_name(),
            stop=stop,
            answer=self.evidence.answer_text if answered else None,
            label=self.evidence.answer.value if answered and self.question.options else None,
            signals=signals,
            recorded=dict(sorted(self.recorded.items())),
            notes=self.notes,
            bare_label=self.bare_label,
            reasked=self.caller.reasked,
            spent={
                name: usage_of(booked.values())
                for name, booked in sorted(self.caller.replies.items())
            },
            served_models=sorted({reply.served_model for reply in replies} - {""}),
            dropped=sorted({name for reply in replies for name in reply.dropped}),
        )
