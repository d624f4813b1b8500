"""Token probabilities as services send them."""

import codecs
from dataclasses import replace

from demur.core.calls import Token
from demur.models.served.apis.adapter import Json, text_of

# OpenAI's mark for "too unlikely to say". It stands in for minus infinity, which JSON lacks.
_LEAST_LOGPROB = -9999.0


def read_tokens(entries: list[Json] | None) -> tuple[Token, ...]:
    # A character can span tokens. It is then given to the token that completes it.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    tokens = []
    for entry in entries or ():
        top: dict[str, float] = {}
        for other in entry.get("top_logprobs") or ():
            top.setdefault(text_of(other["token"]), _logprob(other))
        raw = entry.get("bytes")
        text = decoder.decode(bytes(list(raw))) if raw else text_of(entry["token"])
        tokens.append(Token(text, _logprob(entry), top))
    return tuple(tokens)


def _logprob(entry: Json) -> float:
    value = entry["logprob"]
    return (
        min(float(value), 0.0) if value is not None and value > _LEAST_LOGPROB else _LEAST_LOGPROB
    )


def tokens_of(text: str, tokens: tuple[Token, ...], after_thinking: bool) -> tuple[Token, ...]:
    """The tokens that spell `text`, without those of any thinking or end mark."""
    spelled = "".join(token.text for token in tokens)
    start = spelled.rfind(text)
    if start < 0:
        return () if after_thinking else tokens
    end, at, kept = start + len(text), 0, []
    for token in tokens:
        piece = token.text[max(0, start - at) : max(0, end - at)]
        if piece or (not token.text and start <= at < end):
            kept.append(token if piece == token.text else replace(token, text=piece))
        at += len(token.text)
    return tuple(kept)
