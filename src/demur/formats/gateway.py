"""The JSON inside the gateway's database, and the id that a gate's decisions are filed under."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from demur.core.collection import Collection
from demur.core.plan import Plan
from demur.formats.document import Stored
from demur.formats.plan import TEMPLATES_V1, PlanV1, PlanV2, plan_v2
from demur.formats.policy import StoredPolicy
from demur.stored import digest

_TEMPLATES_OF_SEARCHING_GATES = (
    *TEMPLATES_V1,
    *("cited_full", "cited_short", "cited_mc", "earlier", "verbatim"),
    *("verify_reply", "relevance", "decline"),
)


class LedgerV1(Stored):
    id: str
    name: str
    # A version 2 plan only adds fields, so a replica of an earlier release still reads it.
    plan: PlanV2 | PlanV1 = Field(union_mode="left_to_right")
    policy: StoredPolicy | None = None


class LedgerV2(LedgerV1):
    """It only adds a field with a default, so it reads version 1 too."""

    guard: Literal["enforce", "shadow"] | None = None


class _Verdict(Stored):
    reviewer: str
    at: datetime
    answer: str | None = None


class ReviewV1(_Verdict):
    status: Literal["answered", "dismissed"]


class MarkV1(_Verdict):
    correct: bool


class MarkV2(MarkV1):
    """It only adds a field with a default, so it reads version 1 too."""

    unjudged: bool = False


class ChangeV3(_Verdict):
    action: str


class BreakV2(Stored):
    at: datetime
    began: datetime
    part: int | None
    questions: int
    answered: int
    wrong: list[str]
    error: float


def guard_ledger_id(gate_id: str, mode: str, model: str) -> str:
    return digest([gate_id, mode, model])[:12]


def ledger_id(policy_digest: str | None, plan: Plan | None) -> str:
    """`plan` is None under a bound policy, which is the same gate wherever its model is served.

    It hashes the fields and templates of version 1, and later ones only where a gate uses them, so
    that an upgrade does not start an audit again.
    """
    if plan is None:
        return digest([policy_digest, True])[:12]
    if plan.gate.checks:
        steps = [[step.name, step.version, step.parameters] for step in plan.gate.steps]
        measured = [plan.gate.identities, steps, plan.gate.templates.get("verify_reply")]
        return digest([policy_digest, *measured, plan.arms[0].taus])[:12]
    if plan.gate.cites or plan.gate.searches:
        gate = plan.gate
        # Edited documents make no new gate.
        models = {
            role: {name: one for name, one in identity.items() if name not in Collection._fields}
            for role, identity in gate.identities.items()
        }
        steps = [[step.name, step.version, step.parameters] for step in gate.steps]
        prompts = [gate.templates.get(name) for name in _TEMPLATES_OF_SEARCHING_GATES]
        own = plan_v2(plan).model_dump(mode="json")["arms"][0]["settings"]
        scoring = [own[name] for name in ("signal", "blend", "keep", "max_needs", "own_signals")]
        return digest([policy_digest, models, steps, prompts, scoring, plan.arms[0].taus])[:12]
    stored = PlanV1.model_validate(plan_v2(plan).model_dump()).model_dump(mode="json")
    stored["templates"] = {name: plan.gate.templates.get(name) for name in TEMPLATES_V1}
    later = {"verifier": plan.gate.identities.get("verifier"), "signals": plan.gate.own_signals}
    return digest([policy_digest, stored | {k: v for k, v in later.items() if v}])[:12]
