"""Signals from the probabilities of tokens that were written anyway. They cost no call."""

import math
import re
from statistics import fmean

from demur.core.assessment import Assessment
from demur.core.calls import Reply
from demur.core.text.words import WORD, YES_OR_NO, content, words
from demur.steps.context import Context
from demur.steps.replies.fields import own_labels
from demur.steps.replies.given import Given
from demur.steps.signals.probabilities import (
    answer_probability,
    logprob_of,
    new_word_logprobs,
    spans_of,
)

_DIGIT = re.compile(r"\d")
_JSON_RATING = re.compile(r'(?<!\\)"confidence" ?:', re.I)


async def answer_tokens(assessment: Assessment, context: Context) -> float:
    (reply,) = assessment.replies["answer"]
    return answer_probability(reply, assessment.candidate, context.question)


async def source_tokens(assessment: Assessment, context: Context) -> float:
    """How likely the answer's words were where the model first wrote them.

    By the answer stage they are copied from a claim, and a copy is likely even if it is a guess.
    """
    question = context.question
    said = content(assessment.answer or "")
    new = said - content(question.text)
    if question.options or said <= YES_OR_NO:
        return await claim_tokens(assessment, context) * await answer_tokens(assessment, context)
    if not new and "or" not in words(question.text):
        return 0.0  # it only repeats the question, which offered nothing to choose from
    replies = assessment.replies
    in_claims = fmean(_least_likely(reply, new or said) or 0.0 for reply in replies["claims"])
    in_needs = _least_likely(replies["needs"][0], new) if "needs" in replies else None
    return min(in_claims, in_needs or 1.0) * await answer_tokens(assessment, context)


def _least_likely(reply: Reply, wanted: set[str]) -> float | None:
    text, spans = reply.text, spans_of(reply)
    found = [word.span() for word in WORD.finditer(text) if content(word[0]) & wanted]
    return math.exp(min(logprob_of(spans, span) for span in found)) if found else None


async def claim_tokens(assessment: Assessment, context: Context) -> float:
    return fmean(
        math.exp(min(new_word_logprobs(reply, claim.claim, context.question)))
        if claim.supported is not False
        else 0.0
        for claim, reply in zip(assessment.claims, assessment.replies["claims"], strict=True)
    )


async def rating_tokens(assessment: Assessment, context: Context) -> float:
    """Each stated confidence, times the probability that the model gave to its first digits."""
    values = []
    replies = assessment.replies["claims"]
    for index, (claim, reply) in enumerate(zip(assessment.claims, replies, strict=True)):
        # One call gives all claims in one reply. Otherwise the reply's least sure rating counts.
        digits = _rating_digits(reply, context.given)
        in_one_reply = context.gate.has_step("one-call") and len(digits) == len(replies)
        spans = spans_of(reply)
        logprobs = [
            logprob_of(spans, (at, at + 1)) for at in ([digits[index]] if in_one_reply else digits)
        ]
        values.append(claim.confidence * math.exp(min(logprobs)) if logprobs else 0.0)
    return fmean(values)


def _rating_digits(reply: Reply, given: Given) -> list[int]:
    """Where the first digit of each of the model's own ratings stands."""
    labels = [one for one in own_labels(reply.text, given) if one["name"].lower() == "confidence"]
    ends = [label.end() for label in labels or _JSON_RATING.finditer(reply.text)]
    return [digit.start() for end in ends if (digit := _DIGIT.search(reply.text, end))]
