"""What has been corrected since a policy was measured, where that bears on its threshold."""

from collections.abc import Sequence

from demur.core.question import QuestionKind
from demur.core.spec import GateSpec
from demur.steps.catalogue import VERSIONS
from demur.steps.signals.catalogue import uses_tokens


def has_earlier_check(gate: GateSpec) -> bool:
    return any(step.name == "support" and step.version < VERSIONS["support"] for step in gate.steps)


def corrections_since(gate: GateSpec, kinds: Sequence[QuestionKind]) -> list[str]:
    """When a step's version is raised in `steps.catalogue`, say here what changed."""

    def is_before(version: int, *names: str) -> bool:
        return any(step.name in names and step.version < version for step in gate.steps)

    reads_answers = is_before(2, "answer", "rated-answer", "one-call")
    changes = {
        "answers are now released whole, and more refusals are recognised": (
            reads_answers and any(not kind.multiple_choice for kind in kinds)
        ),
        "the chosen option is now read more carefully": (
            reads_answers and any(kind.multiple_choice for kind in kinds)
        ),
        "the passage check now compares numbers, units and names": (
            is_before(2, "passage-check") and any(kind.passages for kind in kinds)
        ),
        "token probabilities are no longer overstated": (
            is_before(2, "score") and uses_tokens(gate.signal_names())
        ),
        "the check now reads the whole conversation, and scores otherwise": has_earlier_check(gate),
    }
    return [change for change, applies in changes.items() if applies]
