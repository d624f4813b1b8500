"""A certified threshold, bound to all that it was measured with."""

from pathlib import Path

from pydantic import Field

from demur.core.assessment import Assessment, TokenFault
from demur.core.decision import Frozen
from demur.core.plan import Plan
from demur.core.question import QuestionKind
from demur.core.spec import GateSpec
from demur.errors import ModelError
from demur.formats.document import load_json, save_json
from demur.formats.plan import plan_v2, read_plan
from demur.formats.policy import (
    EvidenceV1,
    PolicyV1,
    PolicyV2,
    PolicyV3,
    PolicyV4,
    StoredPolicy,
    TryV3,
)
from demur.gate.parts import Part
from demur.gate.served_models import MEASURE_ANEW
from demur.steps.catalogue import check_stored
from demur.steps.signals.catalogue import uses_tokens
from demur.stored import digest

_VERSIONS: list[type[StoredPolicy]] = [PolicyV1, PolicyV2, PolicyV3, PolicyV4]


class Evidence(EvidenceV1):
    """Its `measure` is "risk" for W/(C+W), "hr" for W/N, or "cost" for a question's mean cost."""


Try = TryV3


class Binding(Frozen):
    # Its one arm holds the gate.
    plan: Plan
    kinds: list[QuestionKind]
    # The names that the service gave the model, and the parameters that it refused.
    served_models: list[str] = []
    dropped: list[str] = []
    # The fingerprints of the questions behind the evidence. Any others are held out.
    calibrated_on: list[str] = []
    # The signals that were measured without real token probabilities.
    token_faults: dict[str, TokenFault] = {}


class Policy(Frozen):
    """A threshold with a guarantee, bound to the gate that it was measured with.

    `calibrate` makes one, and `Demur.from_policy` applies it. It has the `threshold`, the `promise`
    as a sentence, and the counts behind that in `evidence`. With groups, each of `parts` has a
    `group`, a `name` and a `threshold` of its own.

    >>> policy = calibrate([0.9] * 50 + [0.2] * 50, [True] * 50 + [False] * 50, max_risk=0.1)
    >>> policy.save("policy.json")
    >>> Policy.load("policy.json").threshold
    0.9
    """

    # Answer when the score is at least this. With parts, it is the highest of theirs.
    threshold: float
    promise: str
    evidence: Evidence
    # None for a policy from bare scores, which is bound to nothing.
    bound_to: Binding | None = None
    # The column that held the groups.
    by: str | None = None
    # One for each group. Earlier releases also made one for each kind of request.
    parts: list[Part] = []
    # The tries that shared its rows, oldest first. The last one made it.
    tries: list[Try] = []
    # Hashes by which a later try knows those rows.
    tried_on: list[str] = Field(default=[], repr=False)

    @classmethod
    def load(cls, path: str | Path) -> "Policy":
        """Read the policy in the JSON file `path`, which any release may have written.

        Raises `InputError` if the file is not a policy, or is from a later release. The class has
        an example.
        """
        policy = read_policy(load_json(Path(path), "policy", _VERSIONS))
        if policy.gate:
            check_stored(policy.gate, path)
        return policy

    def save(self, path: str | Path) -> None:
        """Write the policy to `path` as JSON, whole or not at all. The class has an example."""
        save_json(Path(path), stored_policy(self))

    @property
    def gate(self) -> GateSpec | None:
        return self.bound_to.plan.gate if self.bound_to else None

    @property
    def lowest_threshold(self) -> float:
        return min((part.threshold for part in self.parts), default=self.threshold)

    @property
    def digest(self) -> str:
        return digest(stored_policy(self).model_dump(mode="json"))[:16]

    def has_the_promise_of(self, other: "Policy") -> bool:
        """Whether they are one calibration, whichever parts of a prompt each is told to ignore."""
        fields = ("threshold", "promise", "evidence", "tries", "gate")
        return all(getattr(self, name) == getattr(other, name) for name in fields)

    def part_for(self, kind: QuestionKind | None, group: str | None) -> Part | None:
        """The part that such a request falls in. A policy with no `parts` is one part."""
        kinds = self.bound_to.kinds if self.bound_to else []
        if self.parts:
            return next((part for part in self.parts if part.covers(kind, group, kinds)), None)
        if self.bound_to and kind not in kinds:
            return None
        counts = self.evidence.model_dump(include={"bound", "questions", "answered", "wrong"})
        return Part(name="all questions", threshold=self.threshold, **counts)

    def scored_alike(self, assessment: Assessment) -> bool:
        """Whether each signal was computed as when the policy was measured. If not, its values mean
        something else, and the threshold promises nothing."""
        if self.bound_to is None:
            return True
        gate, measured = self.bound_to.plan.gate, self.bound_to.token_faults
        # Version 1 did not store this, but a model that was never asked gave none.
        had_none = not gate.logprobs or "logprobs" in self.bound_to.dropped
        return all(
            assessment.token_faults.get(name) == measured.get(name, "missing" if had_none else None)
            for name in gate.signal_names()
            if name in assessment.recorded and uses_tokens([name])
        )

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
                f"{', '.join(measured)}; name that model, or {MEASURE_ANEW}"
            )


def read_policy(stored: StoredPolicy) -> Policy:
    fields = stored.model_dump(exclude={"bound_to": {"plan"}})
    if stored.bound_to:
        fields["bound_to"]["plan"] = read_plan(stored.bound_to.plan)
    return Policy.model_validate(fields)


def stored_policy(policy: Policy) -> PolicyV3:
    fields = policy.model_dump(exclude={"bound_to": {"plan"}})
    if policy.bound_to:
        fields["bound_to"]["plan"] = plan_v2(policy.bound_to.plan)
    # A ledger is known by its policy's digest, so an older policy must keep its version.
    version = PolicyV4 if any(part.kinds for part in policy.parts) else PolicyV3
    return version.model_validate(fields)
