"""The JSON inside the gateway's database."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from demur.formats.document import Stored
from demur.formats.plan import PlanV1, PlanV2
from demur.formats.policy import StoredPolicy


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


class PurgedV4(Stored):
    """Running totals of a ledger's purged decisions."""

    questions: int = 0
    first_scores: list[float | None] = []
    # Audited ones that no reviewer had reached, since the last one that a reviewer had.
    lapsed: int = 0
    # When each of the policy's parts last released an answer.
    last_answers: dict[int, float] = {}
