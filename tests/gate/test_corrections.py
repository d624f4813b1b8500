import pytest

from demur.core.question import QuestionKind
from demur.core.spec import GateSpec, Step
from demur.gate.corrections import corrections_since
from demur.steps.catalogue import VERSIONS

OPEN, CHOICE = QuestionKind(passages=True), QuestionKind(multiple_choice=True)


def gate_with(name, version, signal="answer-tokens"):
    return GateSpec(variant="any", steps=[Step(name=name, version=version)], signal=signal)


@pytest.mark.parametrize(("name", "latest"), VERSIONS.items())
def test_each_earlier_version_of_a_step_has_a_correction_of_its_own(name, latest):
    counts = [len(corrections_since(gate_with(name, n), [OPEN])) for n in range(1, latest + 1)]
    assert counts[-1] == 0
    assert counts == sorted(set(counts), reverse=True)


def test_a_correction_to_what_a_gate_never_does_is_left_out():
    assert corrections_since(gate_with("passage-check", 1), [CHOICE]) == []
    assert corrections_since(gate_with("score", 1, "stated"), [OPEN, CHOICE]) == []
