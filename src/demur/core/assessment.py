"""The state that a gate's steps build up for one question, before any threshold is applied."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from demur.core.calls import Reply
from demur.core.decision import Cause, Claim, Frozen, Outcome, Role, Sentence, SignalValue, Usage


class Stop(Frozen):
    """Why a question has no answer to release."""

    outcome: Literal["abstained", "unparseable", "failed"]
    reason: str
    cause: Cause | None = None


# Why a signal was not computed from real token probabilities: there were none, or all were 1.
TokenFault = Literal["missing", "flat"]


class Need(NamedTuple):
    """A piece of information that the question needs."""

    text: str
    role: Role | None = None


class Assessment(BaseModel):
    """When the steps have run, it holds a `stop`, or a candidate `answer`, or neither if the score
    was already too low for an answer to be worth a call."""

    # Factories, because pydantic would deep-copy a plain default, and a run holds many of these.
    claims: list[Claim] = Field(default_factory=list)
    # The score, where it is known before the answer stage: a gate can then stop early.
    early_score: float | None = None
    # Null after a stop, and for the baselines that have no score.
    score: float | None = None
    # What the score is, in the words of a reason: "mean confidence".
    score_name: str = "score"
    stop: Stop | None = None
    answer: str | None = None
    label: str | None = None
    # Of a checked answer. `supported` is False where one was trimmed, and otherwise left open.
    sentences: list[Sentence] = Field(default_factory=list)
    # The signals that make up the score.
    signals: list[SignalValue] = Field(default_factory=list)
    # Every signal that was measured, for comparing and blending offline.
    recorded: dict[str, float] = Field(default_factory=dict)
    token_faults: dict[str, TokenFault] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    # In multiple choice, whether the answer stage's reply was exactly one label.
    bare_label: bool | None = None
    # How many replies had to be asked for again.
    reasked: int = 0
    # What was spent, at full price: under "claims", under "answer", and on each signal's calls.
    spent: dict[str, Usage] = Field(default_factory=dict)
    served_models: list[str] = Field(default_factory=list)
    dropped: list[str] = Field(default_factory=list)

    # For later steps only: these two are emptied when the last step has run, and never stored.
    needs: list[Need] = Field(default_factory=list)
    # The replies behind "needs", "claims" (one for each claim) and "answer".
    replies: dict[str, list[Reply]] = Field(default_factory=dict)

    @property
    def candidate(self) -> str:
        """What the model wrote as its answer: a label in multiple choice, and otherwise text."""
        assert self.answer is not None, "only a step that follows the answer may ask"
        return self.label or self.answer

    def veto(self, cause: Cause, reason: str) -> None:
        """Abstain at every threshold."""
        self.stop = Stop(outcome="abstained", cause=cause, reason=reason)

    def outcome_at(self, threshold: float | None) -> tuple[Outcome, Cause | None]:
        """The outcome at a threshold. It is pure, so trying many thresholds costs no call."""
        if self.stop and self.stop.outcome == "failed":
            return "failed", None
        if self.stop and not self.stops_early(threshold):
            return self.stop.outcome, self.stop.cause
        score = self.early_score if self.score is None else self.score
        if threshold is not None and score is not None and score < threshold:
            return "abstained", "low_score"
        if self.answer is None:
            raise ValueError(f"no candidate answer was made for the threshold {threshold}")
        return "answered", None

    def stops_early(self, threshold: float | None) -> bool:
        """Whether a gate serving `threshold` abstains before it would make the answer call."""
        return (
            threshold is not None and self.early_score is not None and self.early_score < threshold
        )

    def spent_at(self, threshold: float | None) -> list[Usage]:
        """What a gate serving `threshold` would spend on this question, with an empty cache."""
        stages = {"claims", "support", *(signal.name for signal in self.signals)}
        if not self.stops_early(threshold):
            stages.add("answer")
        return [usage for stage, usage in self.spent.items() if stage in stages]
