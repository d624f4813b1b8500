"""What has been corrected since a policy was measured, where that bears on its threshold."""

from collections.abc import Sequence

from demur.core.question import QuestionKind
from demur.core.spec import GateSpec
from demur.steps.catalogue import VERSIONS
from demur.steps.corrections import CORRECTIONS
from demur.steps.signals.catalogue import uses_tokens


def has_earlier_check(gate: GateSpec) -> bool:
    return any(step.name == "support" and step.version < VERSIONS["support"] for step in gate.steps)


def corrections_since(gate: GateSpec, kinds: Sequence[QuestionKind]) -> list[str]:
    """What changed in each step that is older than today's, where it bears on these kinds."""
    return [
        one.change
        for one in CORRECTIONS
        if any(step.version < one.versions.get(step.name, 0) for step in gate.steps)
        and (not kinds or any(_topics(gate, kind)[one.topic] for kind in kinds))
    ]


def _topics(gate: GateSpec, kind: QuestionKind) -> dict[str, bool]:
    signals = gate.signal_names(kind.multiple_choice)
    return {
        "all": True,
        "open": not kind.multiple_choice,
        "choice": kind.multiple_choice,
        "passages": kind.passages or gate.searches,
        "tokens": uses_tokens(signals),
        "agreement": "agreement" in signals,
    }
