"""`--dry-run`: the real pipeline, on a sample, against made-up replies of a usual length."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice

from demur.core.calls import Reply, Request, Token
from demur.core.decision import Usage
from demur.core.plan import Plan
from demur.core.question import Question
from demur.core.shape import Cue, Fixed, Free, MayEnd, OneOf
from demur.core.spec import ModelRole
from demur.core.typed_calls import Call, Chances, Rank, Read, Result, Returned, Span, Verify
from demur.gate.run import make_calls
from demur.models.base import Connection, Model
from demur.models.served.prices import estimate
from demur.steps.context import replies_to, usage_of

_SAMPLE = 100
_CHARACTERS_PER_TOKEN = 4
_WRAPPING_TOKENS = 8
_USUAL_NEEDS = 4
_HIGH_ODDS = 5.0
_USUAL_PASSAGE = "A passage that a search finds is usually about this long, all told. " * 11
# A part with more room than this is a paragraph.
_TOKENS_OF_A_LINE = 200


class _Rehearsal(Model):
    """Fills in each shape so that every step passes, which is the most that a question costs."""

    name = "rehearsal"

    def __init__(self, question: Question) -> None:
        words = (question.passages[0] if question.passages else question.text).split()
        self._line, self._paragraph = " ".join(words[:12]), " ".join(words[:65])

    def identity(self) -> dict[str, str]:
        return {"model": self.name}

    async def complete(self, call: Call) -> Returned:
        match call:
            case Request():
                return self._reply(call)
            case Verify(pairs):
                return Result([Chances(1.0, 0.0)] * len(pairs), _tokens(*chain(*pairs)))
            case Rank(pairs):
                return Result([_HIGH_ODDS] * len(pairs), _tokens(*chain(*pairs)))
            case Read(question, text):
                return Result([Span(_HIGH_ODDS, 0, 1)], _tokens(question, text))
        raise TypeError("a rehearsal's questions come with passages, so it makes no search")

    def _reply(self, request: Request) -> Reply:
        text, items = "", 1
        parts = list(request.shape)
        while parts:
            part = parts.pop(0)
            if isinstance(part, MayEnd):
                items += 1
                parts = parts if items <= _USUAL_NEEDS else list(part.closing)
            elif isinstance(part, OneOf):
                text += next(
                    (one for one in (" 100", "100", "1") if one in part.choices), part.choices[0]
                )
            elif isinstance(part, Free):
                said = self._paragraph if part.max_tokens > _TOKENS_OF_A_LINE else self._line
                text += f" {said}" + " it" * (items - 1)
            elif isinstance(part, Fixed) and not isinstance(part, Cue):
                text += part.text
        read = _tokens(request.prompt) + _WRAPPING_TOKENS
        return Reply(text, read, _tokens(text), 0.0, (Token(text, 0.0),))


def _tokens(*texts: str) -> int:
    return math.ceil(sum(map(len, texts)) / _CHARACTERS_PER_TOKEN)


async def estimate_usage(
    connections: Mapping[ModelRole, Connection],
    plan: Plan,
    questions: Iterable[Question],
    count: int,
) -> Usage:
    sample = list(islice(questions, 0, None, max(1, count // _SAMPLE)))
    if top_k := plan.gate.parameter("top_k"):
        sample = [replace(one, passages=(_USUAL_PASSAGE,) * int(top_k)) for one in sample]
    rehearsed = await asyncio.gather(
        *(make_calls(plan, one, dict.fromkeys(connections, _Rehearsal(one))) for one in sample)
    )
    replies = [pair for calls in rehearsed for pair in replies_to(calls).items()]
    total = Usage()
    for role, connection in connections.items():
        used = usage_of(reply for (called, _), reply in replies if called == role)
        total += _scaled(used, connection, count / max(len(sample), 1))
    return total


def _scaled(used: Usage, connection: Connection, scale: float) -> Usage:
    calls = max(used.calls, 1)
    # Priced call by call, since some services charge more for each token of a long prompt.
    each = estimate(connection, used.input_tokens // calls, used.output_tokens // calls)
    return Usage(
        calls=round(used.calls * scale),
        input_tokens=round(used.input_tokens * scale),
        output_tokens=round(used.output_tokens * scale),
        cost=None if each is None else each * used.calls * scale,
    )
