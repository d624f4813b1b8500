"""Several gates on the same models, which share their calls: what a run measures."""

from pydantic import Field

from demur.core.decision import Frozen
from demur.core.spec import GateSpec


class Arm(Frozen):
    """One gate in a plan. It runs once for each question, which serves every one of `taus`."""

    gate: GateSpec
    # The thresholds. None means that every answer is released.
    taus: list[float | None] = Field(min_length=1)
    # Make the candidate answer also below the thresholds, as calibrating needs.
    always_answer: bool = False
    # Signals to measure beside those in the score.
    also_record: list[str] = []


class Plan(Frozen):
    """Its gates have the same models, templates and `logprobs`."""

    arms: list[Arm] = Field(min_length=1)

    @classmethod
    def of(cls, gate: GateSpec, threshold: float | None) -> "Plan":
        return cls(arms=[Arm(gate=gate, taus=[threshold])])

    @property
    def gate(self) -> GateSpec:
        """The first gate: the only one outside `eval`, and otherwise good for what all share."""
        return self.arms[0].gate

    @property
    def model(self) -> str:
        return self.gate.model
