"""Which policy covers an app's request, and what to say when none does."""

from demur.core.question import Question
from demur.gate.policy import Policy
from demur.gateway.gates import ServedGate, ServedGates

_NOT_AN_APP = "not certified, because the policy was not measured on a guarded app"
_OTHER_MODEL = "not certified, because the policy was measured on another upstream model"
_OTHER_PROMPT = "not certified, because the app's prompt is not one that the policy was measured on"
_OTHER_KIND = (
    "not certified, because the policy was measured only on other conversations: "
    "with or without earlier turns, or in another language"
)
UNCERTIFIED_NOTES = (_NOT_AN_APP, _OTHER_MODEL, _OTHER_PROMPT, _OTHER_KIND)


def gate_for(question: Question, gates: ServedGates) -> ServedGate:
    """A request names the app's model and no gate, so each policy takes what it was measured on."""
    for served in dict.fromkeys(gates.by_name.values()) if len(gates.by_name) > 1 else ():
        policy = served.gate.policy
        if policy and policy.bound_to and policy.part_for(question.kind, question.group):
            return served
    return gates.first


def why_uncertified(question: Question, policy: Policy | None) -> list[str]:
    app = question.app
    if not (app and policy and policy.bound_to) or policy.covers(question.kind):
        return []
    measured = [kind.app for kind in policy.bound_to.kinds if kind.app]
    if not measured:
        return [_NOT_AN_APP]
    if (app.model, app.served_model) not in {(one.model, one.served_model) for one in measured}:
        return [_OTHER_MODEL]
    return [_OTHER_KIND if app in measured else _OTHER_PROMPT]
