"""A certified threshold, bound to all that it was measured with."""

from pathlib import Path
from typing import Literal

from demur.errors import ModelError
from demur.method.assessment import Assessment
from demur.method.decision import Frozen
from demur.method.plan import Plan
from demur.method.question import Kind
from demur.stored import digest, load_json, save_json


class Evidence(Frozen):
    # "risk" bounds W/(C+W), "hr" bounds W/N, and "cost" bounds the mean cost of a question.
    measure: Literal["risk", "hr", "cost"]
    bound: float
    confidence: float
    wrong_cost: float | None = None
    referral_cost: float | None = None
    graded_by: str
    questions: int
    answered: int
    wrong: int


class Binding(Frozen):
    # Its one arm holds the settings.
    plan: Plan
    kinds: list[Kind]
    # The names that the service gave the model, and the parameters that it refused.
    served_models: list[str] = []
    dropped: list[str] = []
    # The fingerprints of the questions behind the evidence. Any others are held out.
    calibrated_on: list[str] = []


class Policy(Frozen):
    format_version: int = 1
    # Answer when the score is at least this.
    threshold: float
    promise: str
    evidence: Evidence
    # None for a policy from bare scores, which is bound to nothing.
    bound_to: Binding | None = None

    @classmethod
    def load(cls, path: str | Path) -> "Policy":
        return load_json(Path(path), cls)

    def save(self, path: str | Path) -> None:
        save_json(Path(path), self)

    @property
    def digest(self) -> str:
        return digest(self.model_dump(mode="json"))[:16]

    def covers(self, kind: Kind) -> bool:
        return self.bound_to is not None and kind in self.bound_to.kinds

    def check(self, assessment: Assessment) -> None:
        """Refuse replies that show the service to have changed since the policy was measured."""
        if self.bound_to is None:
            return
        if dropped := set(assessment.dropped) - set(self.bound_to.dropped):
            raise ModelError(
                f"the service now refuses {min(dropped)}, which the policy was measured with; "
                "run eval and calibrate again"
            )
        measured = self.bound_to.served_models
        if measured and (others := set(assessment.served_models) - set(measured)):
            raise ModelError(
                f"the service now serves {min(others)} and the policy was measured on "
                f"{', '.join(measured)}; name that model, or run eval and calibrate again"
            )
