"""Signals from fresh calls, which have not seen the claims: verification and other attempts."""

from statistics import fmean

from demur.method import stages
from demur.method.calls import Said, together
from demur.method.signals.base import Evidence
from demur.method.signals.tokens import (
    answer_probability,
    choice_probability,
    runner_up_probability,
)
from demur.method.variants import VARIANTS
from demur.method.words import overlap

ATTEMPTS = 4


def _yes(said: Said[bool]) -> float:
    if not said.reply.tokens:
        return float(said.value)
    return choice_probability(said.reply, "Yes", ["Yes", "No"])


async def verify(evidence: Evidence) -> float:
    text = evidence.answer_text
    stage = stages.yes_or_no("verify_answer")
    return _yes(await evidence.caller.ask(stage, "verify", candidate=text, answer=text))


async def verify_claims(evidence: Evidence) -> float:
    stage = stages.yes_or_no("verify_claim")
    claims = [said.value for said in evidence.claims if said.value.supported is not False]
    verdicts = await together(
        evidence.caller.ask(stage, "verify-claims", claim=claim.claim) for claim in claims
    )
    return sum(map(_yes, verdicts)) / len(evidence.claims)


async def _attempt(evidence: Evidence, account: str, sample: int = 0) -> Said[str | None]:
    template = VARIANTS["direct"].answer_template(evidence.question)
    stage = stages.answer(template, evidence.question, may_decline=False)
    return await evidence.caller.ask(stage, account, sample)


def _agrees(evidence: Evidence, other: str | None) -> float:
    if other is None or evidence.question.options:
        return float(other == evidence.answer.value)
    return overlap(evidence.answer.value, other, evidence.question.text)


async def agreement(evidence: Evidence) -> float:
    draws = range(1, ATTEMPTS + 1)
    attempts = await together(_attempt(evidence, "agreement", sample) for sample in draws)
    return fmean(_agrees(evidence, attempt.value) for attempt in attempts)


async def direct_tokens(evidence: Evidence) -> float:
    """How likely one direct call finds the candidate."""
    direct = await _attempt(evidence, "direct-tokens")
    if direct.value is None:
        return 0.0
    if evidence.question.options:
        return answer_probability(direct.reply, evidence.answer.value, evidence.question)
    if shared := _agrees(evidence, direct.value):
        return shared * answer_probability(direct.reply, direct.value, evidence.question)
    return runner_up_probability(direct.reply, evidence.answer.value, evidence.question)
