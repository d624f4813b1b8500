"""What has been corrected since a policy was measured, where that bears on its threshold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from demur.core.question import QuestionKind
from demur.core.spec import GateSpec
from demur.steps.catalogue import VERSIONS
from demur.steps.signals.catalogue import uses_tokens


class Correction(NamedTuple):
    change: str
    # The first version of each step that has it.
    versions: dict[str, int]
    bears_on: Callable[[GateSpec, QuestionKind], bool] = lambda gate, kind: True


def _is_open(gate: GateSpec, kind: QuestionKind) -> bool:
    return not kind.multiple_choice


def _is_choice(gate: GateSpec, kind: QuestionKind) -> bool:
    return kind.multiple_choice


def _has_passages(gate: GateSpec, kind: QuestionKind) -> bool:
    return kind.passages or gate.searches


def _uses_tokens(gate: GateSpec, kind: QuestionKind) -> bool:
    return uses_tokens(gate.signal_names(kind.multiple_choice))


def _uses_agreement(gate: GateSpec, kind: QuestionKind) -> bool:
    return "agreement" in gate.signal_names(kind.multiple_choice)


_ANSWERS_2 = {"answer": 2, "rated-answer": 2, "one-call": 2}
_ANSWERS_3 = {"answer": 3, "rated-answer": 3, "one-call": 3, "write": 2, "rewrite": 3}
_CORRECTIONS = (
    Correction(
        "answers are now released whole, and more refusals are recognised", _ANSWERS_2, _is_open
    ),
    Correction("the chosen option is now read more carefully", _ANSWERS_2, _is_choice),
    Correction("claims are now read more carefully", {"claims": 2}),
    Correction(
        "the passage check now compares numbers, units and names",
        {"passage-check": 2},
        _has_passages,
    ),
    Correction(
        "token probabilities are no longer overstated", {"early-score": 2, "score": 2}, _uses_tokens
    ),
    Correction(
        "the check now reads the whole conversation, and scores otherwise",
        {"given-answer": 2, "sentences": 2, "support": 2},
    ),
    Correction("relevance is now scored otherwise", {"rank": 2, "rewrite": 2, "relevance": 2}),
    Correction("a reply that says the answer is lacking now declines", _ANSWERS_3, _is_open),
    Correction("a letter that opens a list is no longer an option", _ANSWERS_3, _is_choice),
    Correction("the passage check now compares accents", {"passage-check": 3}, _has_passages),
    Correction("agreement now compares accents", {"score": 3}, _uses_agreement),
    Correction(
        "flat token probabilities no longer score", {"early-score": 3, "score": 3}, _uses_tokens
    ),
)


def has_earlier_check(gate: GateSpec) -> bool:
    return any(step.name == "support" and step.version < VERSIONS["support"] for step in gate.steps)


def corrections_since(gate: GateSpec, kinds: Sequence[QuestionKind]) -> list[str]:
    """What changed in each step that is older than today's, where it bears on these kinds."""
    changes = [
        one.change
        for one in _CORRECTIONS
        if any(step.version < one.versions.get(step.name, 0) for step in gate.steps)
        and (not kinds or any(one.bears_on(gate, kind) for kind in kinds))
    ]
    # A version that nobody has described still counts, for every kind.
    for step in gate.steps:
        described = max(1, *(one.versions.get(step.name, 0) for one in _CORRECTIONS))
        if max(step.version, described) < VERSIONS[step.name]:
            changes.append(f"the step {step.name} has changed")
    return changes
