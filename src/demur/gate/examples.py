"""A few right and wrong replies, which any verifier that is fit for use tells apart."""

from demur.core.question import Question
from demur.core.spec import GateSpec
from demur.errors import ModelError
from demur.gate.run import assess
from demur.gate.variants import VARIANTS
from demur.steps.check.verifier import EVEN
from demur.steps.context import Context, Models, together

_TERMS = ("Refunds take five days. Postage is not refunded.", "The shop opens at 9 am on weekdays.")
_HOW_LONG = "How long do refunds take?"
# For each, the question, the reply, and whether that is right.
EXAMPLES = {
    "a right reply": (_HOW_LONG, "Refunds take five days.", True),
    "a right reply from two sources": (
        "Is postage refunded, and when do you open?",
        "Postage is not refunded. The shop opens at 9 am on weekdays.",
        True,
    ),
    "a changed number": (_HOW_LONG, "Refunds take fifteen days.", False),
    "a dropped “not”": ("What about postage?", "Postage is refunded.", False),
    "an invented fact": (_HOW_LONG, "Refunds take five days. Members get a free voucher.", False),
}
_MISTAKES = {"answered": "released", "abstained": "withheld", "unparseable": "gave no verdict on"}


async def mistakes_of(gate: GateSpec, models: Models) -> dict[str, str]:
    """What the gate's verifier made of each example that it got wrong.

    Raises `ModelError` if a call fails, since that says nothing of its judgement.
    """
    steps = {"steps": VARIANTS["check"].steps, "signal": "support"}
    check = gate.model_copy(update=steps)
    found = await together(
        assess(Context(Question(asked, passages=_TERMS, answer=reply), check, models))
        for asked, reply, _ in EXAMPLES.values()
    )
    mistakes = {}
    for (name, (*_, is_right)), assessment in zip(EXAMPLES.items(), found, strict=True):
        outcome, _ = assessment.outcome_at(EVEN)
        if outcome == "failed" and assessment.stop:
            raise ModelError(assessment.stop.reason)
        if outcome != ("answered" if is_right else "abstained"):
            mistakes[name] = _MISTAKES[outcome]
    return mistakes
