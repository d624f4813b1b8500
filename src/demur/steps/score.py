"""The steps `score` and `early-score`: measure the gate's signals, and make one score of them."""

from collections.abc import Collection

from demur.core.assessment import Assessment, TokenFault
from demur.core.calls import Reply
from demur.core.spec import GateSpec
from demur.steps.context import Context, together
from demur.steps.signals.catalogue import signal_named, signal_of, uses_tokens

# Servers write minus infinity as -100 or -9999.
_RULED_OUT = -100


async def score(assessment: Assessment, context: Context) -> None:
    multiple_choice = bool(context.question.options)
    names = context.gate.signal_names(multiple_choice)
    # A baseline that makes no claims has no score, unless it was given another signal.
    if names == ["stated"] and not assessment.claims:
        return
    if missing := [name for name in names if name not in assessment.recorded]:
        await together(record(name, assessment, context) for name in missing)
    assessment.score, assessment.signals = context.gate.score(assessment.recorded, multiple_choice)
    if context.gate.cites:
        assessment.signals = assessment.grounds


async def early_score(assessment: Assessment, context: Context) -> None:
    """Score before the answer if no signal needs it, so that a low score saves the answer call."""
    names = context.gate.signal_names(bool(context.question.options))
    if not any(signal_named(name).needs_answer for name in names):
        await score(assessment, context)
        assessment.early_score = assessment.score


async def record(name: str, assessment: Assessment, context: Context) -> None:
    if name not in assessment.recorded:
        measure = signal_of(context.gate, name).measure
        assessment.recorded[name] = min(await measure(assessment, context), 1.0)
        if uses_tokens([name]):
            # A signal reads the replies to its own calls or, if it makes none, to the gate's.
            own = context.accounts.get(name, {}).values()
            replies = own or [one for some in assessment.replies.values() for one in some]
            if fault := _token_fault(replies, signal_named(name).needs_tokens):
                assessment.token_faults[name] = fault


def _token_fault(replies: Collection[Reply], needs_tokens: bool) -> TokenFault | None:
    # A signal that needs tokens has failed by now, unless the replies that it reads have them.
    if not needs_tokens and not all(reply.tokens for reply in replies):
        return "missing"
    tokens = [token for reply in replies for token in reply.tokens]
    # A model can be sure of a short reply, but then it still gives the alternatives less.
    weighs_others = any(_RULED_OUT < value < 0 for token in tokens for value in token.top.values())
    is_flat = tokens and not weighs_others and not any(token.logprob for token in tokens)
    return "flat" if is_flat else None


def score_name(gate: GateSpec) -> str:
    if gate.blend:
        return "the blended score"
    if gate.signal == "stated" and gate.has_step("certainty"):
        return "the share of certain needs"
    return signal_of(gate, gate.signal).title
