"""What the gateway stores, as Python sees it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from demur.method.decision import Decision, Frozen
from demur.method.plan import Plan
from demur.method.policy import Policy
from demur.method.question import Question

# The two piles of work. Each names a column of verdicts, and `NAME_open` says who waits for one.
Pile = Literal["review", "mark"]


class Ledger(Frozen):
    """The decisions that one gate made with the same settings, which are counted together."""

    id: str
    name: str
    plan: Plan
    policy: Policy | None = None


class Verdict(Frozen):
    reviewer: str
    at: datetime
    answer: str | None = None


class Review(Verdict):
    """What a reviewer did with an abstention."""

    status: Literal["answered", "dismissed"]


class Mark(Verdict):
    """An audited candidate's grade. With a wrong one, `answer` may hold the right answer."""

    correct: bool


class Entry(Frozen):
    """A stored decision, with all that reviewers may see."""

    number: int = Field(description="Rises in order of arrival.")
    at: datetime
    ledger: str
    question: Question
    decision: Decision
    candidate: str | None = Field(description="In the audit: the answer given or withheld.")
    review: Review | None
    mark: Mark | None
