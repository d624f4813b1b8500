"""The one shape of a decision: in Python, from `--json`, in an output file and from the gateway."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Outcome = Literal["answered", "abstained", "unparseable", "failed"]
Role = Literal["critical", "supporting"]
# Why a question was abstained on. All but the first are vetoes, which hold at every threshold.
Cause = Literal[
    "low_score",
    "no_needs",
    "no_critical_need",
    "no_accepted_claim",
    "critical_claims",
    "model_abstained",
    "contradiction",
    "not_in_passages",
]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Claim(Frozen):
    need: str
    claim: str
    role: Role | None = None
    confidence: float
    accepted: bool
    # With passages: the words cited, and whether the passages bear the claim out.
    quote: str | None = None
    supported: bool | None = None


class Usage(Frozen):
    """Calls and tokens count all that was used. `cost`, in US dollars, leaves out the
    `cached_calls`, and is None when a price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    cached_calls: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
            cached_calls=self.cached_calls + other.cached_calls,
        )


class SignalValue(Frozen):
    """One signal's value from 0 to 1. In a blend, `contribution` is what it added to the score's
    log-odds, against a typical question."""

    name: str
    value: float
    contribution: float | None = None


class Decision(Frozen):
    id: str | None = None
    question: str
    outcome: Outcome
    answer: str | None = None
    label: str | None = None
    score: float | None = None
    threshold: float | None = None
    certified: bool = False
    reason: str
    cause: Cause | None = None
    claims: list[Claim] = []
    signals: list[SignalValue] = []
    # What was done differently than asked: needs that were cut, parameters that were dropped.
    notes: list[str] = []
    usage: Usage = Usage()
