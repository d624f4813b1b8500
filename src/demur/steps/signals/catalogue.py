"""Every built-in signal by name. To add one, write its function and list it here."""

from collections.abc import Iterable
from dataclasses import dataclass

from demur.core.assessment import Assessment
from demur.core.scores import mean_confidence
from demur.core.spec import GateSpec
from demur.models.base import Model
from demur.steps.context import Context, Measure
from demur.steps.signals import resampling, tokens, verification


@dataclass(frozen=True)
class Signal:
    name: str
    measure: Measure
    # Its name in a reason, and the clause that explains a low value.
    title: str
    doubt: str
    needs_claims: bool = False
    needs_answer: bool = False
    needs_tokens: bool = False
    # Such a signal is finer with token probabilities, but works without.
    asks_verifier: bool = False


async def _stated(assessment: Assessment, context: Context) -> float:
    return mean_confidence(assessment.claims)


async def weakest_sentence(assessment: Assessment, context: Context) -> float:
    kept = (one for one in assessment.sentences if one.supported is not False)
    return min((one.score for one in kept if one.score is not None), default=1.0)


async def _least(assessment: Assessment, context: Context) -> float:
    return min(assessment.recorded.values())


_ALL = (
    Signal(
        "stated", _stated, "mean confidence", "the model rates its claims low", needs_claims=True
    ),
    Signal(
        "rating-tokens",
        tokens.rating_tokens,
        "the ratings' probability",
        "the model hesitated over its ratings",
        needs_claims=True,
        needs_tokens=True,
    ),
    Signal(
        "claim-tokens",
        tokens.claim_tokens,
        "the claims' probability",
        "the model was guessing at key words of its claims",
        needs_claims=True,
        needs_tokens=True,
    ),
    Signal(
        "answer-tokens",
        tokens.answer_tokens,
        "the answer's probability",
        "the model was guessing at the answer's words",
        needs_answer=True,
        needs_tokens=True,
    ),
    Signal(
        "source-tokens",
        tokens.source_tokens,
        "the answer's probability in the claims",
        "the model was guessing when it first named the answer",
        needs_claims=True,
        needs_answer=True,
        needs_tokens=True,
    ),
    Signal(
        "direct-tokens",
        resampling.direct_tokens,
        "the answer's probability in a direct call",
        "the model is unlikely to give this answer when asked directly",
        needs_answer=True,
        needs_tokens=True,
    ),
    Signal(
        "verify",
        verification.verify,
        "the answer's verification",
        "the model doubts the answer when shown it afresh",
        needs_answer=True,
        asks_verifier=True,
    ),
    Signal(
        "verify-claims",
        verification.verify_claims,
        "the claims' verification",
        "the model doubts its claims when shown them afresh",
        needs_claims=True,
        asks_verifier=True,
    ),
    Signal(
        "agreement",
        resampling.agreement,
        "agreement between attempts",
        "independent attempts give other answers",
        needs_answer=True,
    ),
)
SIGNALS = {signal.name: signal for signal in _ALL}
# The score of a gate that checks, which takes no other.
SUPPORT = Signal(
    "support", weakest_sentence, "the weakest sentence's support", "a sentence is unsupported"
)
# Likewise for a gate that cites.
GROUNDS = Signal("grounds", _least, "the score for relevance and support", "it lacks grounds")


def signal_of(gate: GateSpec, name: str) -> Signal:
    return SUPPORT if gate.checks else GROUNDS if gate.cites else signal_named(name)


def signal_named(name: str) -> Signal:
    """A name that is not built in is the user's own signal, which scores the candidate answer."""

    async def own(assessment: Assessment, context: Context) -> float:
        return await context.own_signals[name](assessment, context)

    return SIGNALS.get(name) or Signal(
        name, own, f"the signal {name}", f"the signal {name} is low", needs_answer=True
    )


def uses_tokens(names: Iterable[str]) -> bool:
    return any(one.needs_tokens or one.asks_verifier for one in map(signal_named, names))


def available(gate: GateSpec, answerer: Model) -> list[str]:
    return [name for name in SIGNALS if not lacks(name, gate, answerer)]


def lacks(name: str, gate: GateSpec, answerer: Model) -> str | None:
    """What the signal needs and this gate cannot give it, if anything."""
    signal = signal_named(name)
    if gate.checks:
        return "a model's own answer, and check is given one"
    if gate.cites:
        return "another variant, since cited has a score of its own"
    if signal.needs_tokens and not answerer.gives_logprobs:
        return f"token probabilities, which {answerer.name} does not give"
    if signal.needs_claims and not gate.has_step("claims", "one-call") and name != "stated":
        return f"claims, which {gate.variant} does not make"
    return None
