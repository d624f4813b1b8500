"""Every signal by name. To add one, write its function and list it here."""

from demur.errors import InputError
from demur.method.gates import mean_confidence
from demur.method.signals import fresh, tokens
from demur.method.signals.base import Evidence, Signal
from demur.method.variants import Variant
from demur.models.base import Model


async def _stated(evidence: Evidence) -> float:
    return mean_confidence([said.value for said in evidence.claims])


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
        fresh.direct_tokens,
        "the answer's probability in a direct call",
        "the model is unlikely to give this answer when asked directly",
        needs_answer=True,
        needs_tokens=True,
    ),
    Signal(
        "verify",
        fresh.verify,
        "the answer's verification",
        "the model doubts the answer when shown it afresh",
        needs_answer=True,
        likes_tokens=True,
    ),
    Signal(
        "verify-claims",
        fresh.verify_claims,
        "the claims' verification",
        "the model doubts its claims when shown them afresh",
        needs_claims=True,
        likes_tokens=True,
    ),
    Signal(
        "agreement",
        fresh.agreement,
        "agreement between attempts",
        "independent attempts give other answers",
        needs_answer=True,
    ),
)
SIGNALS = {signal.name: signal for signal in _ALL}


def available(variant: Variant, model: Model) -> list[str]:
    return [name for name, signal in SIGNALS.items() if not _lacks(signal, variant, model)]


def _lacks(signal: Signal, variant: Variant, model: Model) -> str | None:
    if signal.needs_tokens and not model.gives_logprobs:
        return f"token probabilities, which {model.name} does not give"
    states_claims = variant.claims in ("each_need", "with_answer")
    if signal.needs_claims and not states_claims and signal.name != "stated":
        return f"claims, which {variant.name} does not make"
    return None


def check_signal(name: str, variant: Variant, model: Model) -> None:
    others = ", ".join(available(variant, model))
    if name not in SIGNALS:
        raise InputError(f"no signal is named {name!r}; choose from {others}")
    if lacking := _lacks(SIGNALS[name], variant, model):
        raise InputError(f"the signal {name} needs {lacking}; choose from {others}")
