"""Signals from asking the answerer again, directly, without its claims."""

from statistics import fmean

from demur.core.assessment import Assessment
from demur.core.calls import Reply
from demur.core.question import Question
from demur.core.text.accents import set_apart
from demur.core.text.words import overlap
from demur.steps.context import Context, together
from demur.steps.cosq.answer import answer_prompt
from demur.steps.signals.probabilities import (
    answer_probability,
    choice_probability,
    runner_up_probability,
)

SAMPLES = 4


async def agreement(assessment: Assessment, context: Context) -> float:
    draws = range(1, SAMPLES + 1)
    others = await together(_ask_directly(context, "agreement", sample) for sample in draws)
    return fmean(_agrees(assessment.candidate, other, context.question) for other, _ in others)


async def direct_tokens(assessment: Assessment, context: Context) -> float:
    """The probability of the candidate in one direct call."""
    question, candidate = context.question, assessment.candidate
    direct, reply = await _ask_directly(context, "direct-tokens")
    if direct is None:
        return 0.0
    if question.options:
        return choice_probability(reply, direct, candidate, question.labels)
    if shared := _agrees(candidate, direct, question):
        return shared * answer_probability(reply, direct, question)
    return runner_up_probability(reply, candidate, question)


async def _ask_directly(context: Context, signal: str, sample: int = 0) -> tuple[str | None, Reply]:
    template = "direct_mc" if context.question.options else "direct_open"
    prompt = answer_prompt(template, context.question, may_decline=False)
    return await context.ask(prompt, signal, sample)


def _agrees(candidate: str, other: str | None, question: Question) -> float:
    if other is None or question.options:
        return float(other == candidate)
    return overlap(candidate, set_apart(other, candidate), question.text)
