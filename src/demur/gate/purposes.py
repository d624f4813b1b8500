"""One set of settings serves up to three gates, in Python and in the gateway.

One answers from the model's memory, one cites the passages that it answers from, and one checks an
answer that it is given.
"""

from dataclasses import replace
from typing import Any, Literal

from demur.core.question import Question
from demur.gate.policy import Policy
from demur.gate.settings import FOR_SOURCES, Settings
from demur.gate.verifiers import only_verifies

Purpose = Literal["answer", "cite", "check"]

# Only Chain-of-Self-Questioning uses these.
FOR_CLAIMS = ("signal", "signals", "keep", "max_needs")
FOR_ANSWERING = ("variant", "prompts", "effort", "dtype", *FOR_CLAIMS, *FOR_SOURCES)
# Each was chosen for one gate, so with any of them the variant stays `grounded` unless it is named.
NAME_A_GATE = ("variant", "signal", "threshold", "tau", "prompts", "policy")
_PURPOSES: dict[str, Purpose] = {"check": "check", "cited": "cite"}


def main_purpose(settings: Settings) -> Purpose:
    """Of the gate that the settings describe. Their policy, if any, must be loaded."""
    if isinstance(settings.policy, Policy) and (bound := settings.policy.gate):
        return "check" if bound.checks else "cite" if bound.cites else "answer"
    if settings.variant:
        return _PURPOSES.get(settings.variant.strip().lower(), "answer")
    return "cite" if settings.searches or settings.style else "answer"


def purpose_of(question: Question, settings: Settings) -> Purpose:
    if question.answer is not None:
        return "check"
    if question.kind.passages and not settings.given(*NAME_A_GATE, *FOR_CLAIMS):
        return "cite"
    return main_purpose(settings)


def suited_to(question: Question, settings: Settings) -> Settings:
    """For a command, which opens one gate, and refuses a setting that this gate does not use."""
    is_default = not settings.policy and purpose_of(question, settings) == "cite"
    return replace(settings, variant="cited") if is_default else settings


def only_for(purpose: Purpose, settings: Settings) -> Settings:
    """Return the settings with the other jobs' options cleared."""
    if purpose == "answer":
        verifier = None if only_verifies(settings.verifier) else settings.verifier
        return replace(
            settings,
            verifier=verifier,
            trim=False,
            verifier_base_url=settings.verifier_base_url if verifier or settings.policy else None,
        )
    if purpose == "cite":
        return settings if main_purpose(settings) == "cite" else replace(settings, variant="cited")
    unused = FOR_SOURCES if main_purpose(settings) == "check" else FOR_ANSWERING
    unset: dict[str, Any] = {name: getattr(Settings(), name) for name in unused}
    return replace(replace(settings, **unset), variant="check")
