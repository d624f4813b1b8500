"""Signals from the probabilities of tokens that were written anyway. They cost no call."""

import math
from statistics import fmean

from demur.core.assessment import Assessment
from demur.core.calls import Reply, Token
from demur.core.question import Question
from demur.core.words import WORD, YES_OR_NO, content, stem, words
from demur.errors import ModelError, setting
from demur.steps.context import Context

# Fewer letters than this could start any word.
_SHORTEST_START = 3

Spans = list[tuple[int, int, Token]]


def tokens_of(reply: Reply) -> tuple[Token, ...]:
    if not reply.tokens:
        raise ModelError(
            "the model gives no token probabilities, which this signal needs; "
            f"use {setting('signal', 'agreement')}, verify, verify-claims or stated"
        )
    return reply.tokens


def _spans(reply: Reply) -> tuple[str, Spans]:
    text, spans = "", []
    for token in tokens_of(reply):
        spans.append((len(text), len(text) + len(token.text), token))
        text += token.text
    return text, spans


def _logprob(spans: Spans, span: tuple[int, int]) -> float:
    return sum(token.logprob for left, right, token in spans if left < span[1] and right > span[0])


def new_word_logprobs(reply: Reply, said: str, question: Question) -> list[float]:
    """The log-probability of each word of `said` that the question did not hand to the model."""
    text, spans = _spans(reply)
    # If markup inside the text hides it from the search, use the whole reply.
    start, end = (at, at + len(said)) if (at := text.rfind(said)) >= 0 else (0, len(text))
    given = content(question.text)
    every = list(WORD.finditer(text, start, end))
    new = [word.span() for word in every if content(word[0]) - given]
    return [_logprob(spans, span) for span in new or [w.span() for w in every] or [(start, end)]]


def choice_probability(reply: Reply, chosen: str, choices: list[str]) -> float:
    """The probability of `chosen` among `choices`, at the token where the reply chose."""

    def plain(text: str) -> str:
        return text.strip(" \n*().:").casefold()

    allowed = [choice.casefold() for choice in choices]
    tokens = tokens_of(reply)
    # Take the last label, since "I think" or "A planet" may precede it, but the first Yes or No.
    ordered = reversed(tokens) if len(chosen) == 1 else iter(tokens)
    token = next((token for token in ordered if plain(token.text) in allowed), None)
    if token is None:
        return 0.0
    mass = dict.fromkeys(allowed, 0.0)
    for text, logprob in {**token.top, token.text: token.logprob}.items():
        if plain(text) in mass:
            mass[plain(text)] += math.exp(logprob)
    total = sum(mass.values()) if token.top else 1.0
    return mass[chosen.casefold()] / (total or 1.0)


def answer_probability(reply: Reply, answer: str, question: Question) -> float:
    """Of the label, or of the answer's least likely word."""
    if question.options:
        return choice_probability(reply, answer, list(question.labels))
    return math.exp(min(new_word_logprobs(reply, answer, question)))


async def answer_tokens(assessment: Assessment, context: Context) -> float:
    return answer_probability(
        assessment.replies["answer"][0], assessment.candidate, context.question
    )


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
    text, spans = _spans(reply)
    found = [word.span() for word in WORD.finditer(text) if content(word[0]) & wanted]
    return math.exp(min(_logprob(spans, span) for span in found)) if found else None


def runner_up_probability(reply: Reply, answer: str, question: Question) -> float:
    """The highest probability of a token that was not chosen and starts a word of `answer`."""
    wanted = content(answer) - content(question.text) or content(answer)
    return max(
        (
            math.exp(logprob)
            for token in tokens_of(reply)
            for text, logprob in token.top.items()
            if text != token.text
            and len(start := text.strip().casefold()) >= _SHORTEST_START
            and any(word.startswith(stem(start)) for word in wanted)
        ),
        default=0.0,
    )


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
    position, replies = 0, assessment.replies["claims"]
    for index, (claim, reply) in enumerate(zip(assessment.claims, replies, strict=True)):
        text, spans = _spans(reply)
        same_reply = index > 0 and reply is replies[index - 1]
        position = text.upper().find("CONFIDENCE", position + 1 if same_reply else 0)
        digits = (t for _, end, t in spans if end > position and any(map(str.isdigit, t.text)))
        first = next(digits, None)
        values.append(claim.confidence * math.exp(first.logprob) if first else 0.0)
    return fmean(values)
