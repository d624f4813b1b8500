"""Judging an answer's sentences with an entailment model, on the evidence found for each."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from demur.core.calls import Request
from demur.core.shape import Fixed
from demur.steps.check.blend import Features, blended, features
from demur.steps.check.evidence import Index
from demur.steps.check.findings import Finding
from demur.steps.check.statements import Part
from demur.steps.context import Context
from demur.steps.replies.text import Unreadable

# More evidence than this distracts the model as often as it helps, and is slower.
_EXCERPTS = 4
_CHARACTERS = 600
# Nearly every answer needs one call. Between a longer one's calls, others get their turn.
_PAIRS_IN_A_CALL = 64


class Measured(NamedTuple):
    evidence: list[int]
    # None for code, which is compared to the letter, and for a claim with no evidence at all.
    features: Features | None = None
    contradiction: float | None = None


async def entail(parts: Sequence[Part], index: Index, context: Context) -> list[Finding]:
    measured = await measure(parts, index, context)
    return await context.reading(
        lambda: [
            Finding(_score(one, measured[one], index), measured[one].evidence) for one in parts
        ]
    )


def _score(part: Part, measured: Measured, index: Index) -> float:
    if measured.features is None:
        return float(part.is_code and bool(measured.evidence))
    closest = index.excerpts[measured.evidence[0]].segment.statement
    return blended(part, measured.features, measured.contradiction, closest)


def evidence_for(part: Part, index: Index) -> list[int]:
    return index.search(part.hypothesis, most=_EXCERPTS, characters=_CHARACTERS)


async def measure(parts: Sequence[Part], index: Index, context: Context) -> dict[Part, Measured]:
    evidence = await context.reading(lambda: {part: evidence_for(part, index) for part in parts})
    judged = [part for part, places in evidence.items() if places and not part.is_code]
    pairs = [(index.premise(evidence[part]), part.hypothesis) for part in judged]
    verdicts = []
    for start in range(0, len(pairs), _PAIRS_IN_A_CALL):
        verdicts += await _verdicts(pairs[start : start + _PAIRS_IN_A_CALL], context)

    def measured() -> dict[Part, Measured]:
        found = {part: Measured(places) for part, places in evidence.items()}
        for part, (premise, _), (yes, no) in zip(judged, pairs, verdicts, strict=True):
            found[part] = Measured(evidence[part], features(part, premise, index, yes), no)
        return found

    return await context.reading(measured)


async def _verdicts(
    pairs: Sequence[tuple[str, str]], context: Context
) -> list[tuple[float, float | None]]:
    """For each premise and hypothesis, the probabilities of entailment and of contradiction."""
    # The shape is what a dry run takes for the reply.
    usual = Fixed(json.dumps([[1, 0]] * len(pairs)))
    request = Request(json.dumps(pairs, ensure_ascii=False), 0, (usual,))
    reply = await context.send("verifier", request, "support")
    try:
        verdicts = [(float(yes), no and float(no)) for yes, no in json.loads(reply.text)]
    except (ValueError, TypeError):
        verdicts = []
    if len(verdicts) != len(pairs) or not all(math.isfinite(yes) for yes, _ in verdicts):
        raise Unreadable("the verifier did not give one verdict for each sentence")
    return verdicts
