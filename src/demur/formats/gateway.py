"""The JSON inside the gateway's database."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from demur.formats.document import Stored
from demur.formats.plan import PlanV1, PlanV2
from demur.formats.policy import StoredPolicy


class LedgerV2(Stored):
    """It only adds `guard` to version 1, and so reads that too."""

    id: str
    name: str
    plan: PlanV2 | PlanV1 = Field(union_mode="left_to_right")
    policy: StoredPolicy | None = None
    guard: Literal["enforce", "shadow"] | None = None


class _Verdict(Stored):
    reviewer: str
    at: datetime
    answer: str | None = None


class ReviewV1(_Verdict):
    status: Literal["answered", "dismissed"]


class MarkV2(_Verdict):
    """It only adds `unjudged` to version 1, and so reads that too."""

    correct: bool
    unjudged: bool = False


class ChangeV3(_Verdict):
    action: str


class BreakV2(Stored):
    """The stretch of an audit that first showed its promise to be broken."""

    # When its last mark was given, and when the traffic most likely turned bad.
    at: datetime
    began: datetime
    # The place of the policy's part, or None for the whole.
    part: int | None
    questions: int
    answered: int
    # The ids of the decisions that were marked wrong.
    wrong: list[str]
    # The chance of a false alarm that its test was allowed.
    error: float


class PurgedV4(Stored):
    """Running totals of a ledger's purged decisions."""

    questions: int = 0
    first_scores: list[float | None] = []
    # Audited ones that no reviewer had reached, since the last one that a reviewer had.
    lapsed: int = 0
    # When each of the policy's parts last released an answer.
    last_answers: dict[int, float] = {}
