"""Signals from the probabilities of tokens that were written anyway. They cost no call."""

import math
from statistics import fmean

from demur.errors import ModelError
from demur.method.question import Question
from demur.method.signals.base import Evidence
from demur.method.words import WORD, content
from demur.models.base import Reply, Token


def tokens_of(reply: Reply) -> tuple[Token, ...]:
    if not reply.tokens:
        raise ModelError(
            "the model gives no token probabilities, which this signal needs; "
            "use --signal agreement, verify, verify-claims or stated"
        )
    return reply.tokens


def _spans(reply: Reply) -> tuple[str, list[tuple[int, int, Token]]]:
    text, spans = "", []
    for token in tokens_of(reply):
        spans.append((len(text), len(text) + len(token.text), token))
        text += token.text
    return text, spans


def new_word_logprobs(reply: Reply, said: str, question: Question) -> list[float]:
    """The log-probability of each word of `said` that the question did not hand to the model."""
    text, spans = _spans(reply)
    # Decoration inside the text can hide it; then the whole reply stands for it.
    start, end = (at, at + len(said)) if (at := text.rfind(said)) >= 0 else (0, len(text))
    given = content(question.text)
    every = list(WORD.finditer(text, start, end))
    new = [word.span() for word in every if content(word[0]) - given]
    return [
        sum(token.logprob for left, right, token in spans if left < stop and right > begin)
        for begin, stop in new or [word.span() for word in every] or [(start, end)]
    ]


def choice_probability(reply: Reply, chosen: str, choices: list[str]) -> float:
    """The probability of `chosen` among `choices`, at the token where the reply chose."""

    def plain(text: str) -> str:
        return text.strip(" \n*().:").casefold()

    allowed = [choice.casefold() for choice in choices]
    tokens = tokens_of(reply)
    # A label is the last of its kind, after any "I think" or "A planet"; a verdict comes first.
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


async def answer_tokens(evidence: Evidence) -> float:
    return answer_probability(evidence.answer.reply, evidence.answer.value, evidence.question)


async def claim_tokens(evidence: Evidence) -> float:
    return fmean(
        math.exp(min(new_word_logprobs(said.reply, said.value.claim, evidence.question)))
        if said.value.supported is not False
        else 0.0
        for said in evidence.claims
    )


async def rating_tokens(evidence: Evidence) -> float:
    """Each stated confidence, times the probability that the model gave to its first digits."""
    values = []
    position = 0
    for index, said in enumerate(evidence.claims):
        text, spans = _spans(said.reply)
        same_reply = index > 0 and said.reply is evidence.claims[index - 1].reply
        position = text.upper().find("CONFIDENCE", position + 1 if same_reply else 0)
        digits = (t for _, end, t in spans if end > position and any(map(str.isdigit, t.text)))
        first = next(digits, None)
        values.append(said.value.confidence * math.exp(first.logprob) if first else 0.0)
    return fmean(values)
