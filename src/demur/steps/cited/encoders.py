"""Calls to the ranker and the reader, and what their log-odds mean as a score.

The constants were chosen on the fit parts of `benchmarks/documents`. Changing one calls for a new
version of the step that uses it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from demur.core.question import Question
from demur.core.typed_calls import Rank, Read, Span
from demur.steps.check.pairs.claims import standalone
from demur.steps.context import Context, together

# In characters, counted from the end, which is where a long message usually asks.
_LONGEST_QUESTION = 500


class Scale(NamedTuple):
    """Log-odds of `middle` score 0.5, and each `width` above it adds one to the score's own."""

    middle: float
    width: float

    def __call__(self, odds: float) -> float:
        return round(1 / (1 + math.exp((self.middle - odds) / self.width)), 6)


async def ranked(texts: Sequence[str], context: Context, account: str) -> list[list[float]]:
    """The texts' log-odds for the question alone and, if there was one, after the one before."""
    pairs = [(one, text) for one in _wordings(context.question) for text in texts]
    odds = await context.result("ranker", Rank(tuple(pairs)), account)
    return [odds[start : start + len(texts)] for start in range(0, len(odds), len(texts))]


def _wordings(question: Question) -> list[str]:
    asked = " ".join([question.text.strip(), *question.options])[-_LONGEST_QUESTION:]
    before = dict(question.history).get("user", "").strip()[-_LONGEST_QUESTION:]
    return [asked, f"{before} {asked}"] if before else [asked]


async def spans_in(texts: Sequence[str], context: Context, account: str) -> list[list[Span]]:
    """Each text has a call of its own, so that a later step which reads it again pays nothing."""
    asked = (await context.reading(lambda: standalone(context.question)))[-_LONGEST_QUESTION:]
    return await together(context.result("reader", Read(asked, text), account) for text in texts)
