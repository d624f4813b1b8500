"""`--dry-run`: the real pipeline, on a sample, against made-up replies of a usual length."""

import asyncio
import math
from collections.abc import Iterable
from itertools import islice

from demur.method.decision import Usage
from demur.method.plan import Plan
from demur.method.question import Question
from demur.models.base import Connection, Model, Reply, Request, Token
from demur.models.prices import estimate
from demur.models.shape import Cue, Fixed, Free, MayEnd, OneOf

_SAMPLE = 100
_CHARACTERS_PER_TOKEN = 4
_WRAPPING_TOKENS = 8
_USUAL_NEEDS = 4


class _Rehearsal(Model):
    """Fills in each shape so that every gate passes, the dearest way for a question to go."""

    name = "rehearsal"

    def __init__(self, question: Question) -> None:
        words = (question.passages[0] if question.passages else question.text).split()
        self._words = " ".join(words[:12])

    def identity(self) -> dict[str, str]:
        return {"model": self.name}

    async def complete(self, request: Request) -> Reply:
        text, items = "", 1
        parts = list(request.shape)
        while parts:
            part = parts.pop(0)
            if isinstance(part, MayEnd):
                items += 1
                parts = parts if items <= _USUAL_NEEDS else list(part.closing)
            elif isinstance(part, OneOf):
                text += " 100" if " 100" in part.choices else part.choices[0]
            elif isinstance(part, Free):
                text += f" {self._words}" + " it" * (items - 1)
            elif isinstance(part, Fixed) and not isinstance(part, Cue):
                text += part.text
        tokens = [math.ceil(len(one) / _CHARACTERS_PER_TOKEN) for one in (request.prompt, text)]
        return Reply(text, tokens[0] + _WRAPPING_TOKENS, tokens[1], 0.0, (Token(text, 0.0),))


async def estimate_usage(
    connection: Connection, plan: Plan, questions: Iterable[Question], count: int
) -> Usage:
    sample = list(islice(questions, 0, None, max(1, count // _SAMPLE)))
    rehearsed = await asyncio.gather(*(plan.assess(one, _Rehearsal(one)) for one in sample))
    used = sum((transcript.usage for _, transcript in rehearsed), Usage())
    calls, scale = max(used.calls, 1), count / max(len(sample), 1)
    # Priced call by call, since some services charge more for each token of a long prompt.
    each = estimate(connection, used.input_tokens // calls, used.output_tokens // calls)
    return Usage(
        calls=round(used.calls * scale),
        input_tokens=round(used.input_tokens * scale),
        output_tokens=round(used.output_tokens * scale),
        cost=None if each is None else each * used.calls * scale,
    )
