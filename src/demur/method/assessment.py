"""What the model's replies say about one question, before any threshold is applied."""

from typing import Literal

from pydantic import Field

from demur.method.decision import Cause, Claim, Frozen, Outcome, SignalValue, Usage


class Stop(Frozen):
    """Why a question has no answer to release."""

    outcome: Literal["abstained", "unparseable", "failed"]
    reason: str
    cause: Cause | None = None


class Assessment(Frozen):
    """Holds a `stop`, or a candidate `answer`, or neither when no release needed a candidate."""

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
    # The signals that make up the score.
    signals: list[SignalValue] = Field(default_factory=list)
    # Every signal that was measured, for comparing and blending offline.
    recorded: dict[str, float] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    # In multiple choice, whether the answer stage's reply was exactly one label.
    bare_label: bool | None = None
    # How many replies had to be asked for again.
    reasked: int = 0
    # What was spent, at full price: under "claims", under "answer", and on each signal's calls.
    spent: dict[str, Usage] = Field(default_factory=dict)
    served_models: list[str] = Field(default_factory=list)
    dropped: list[str] = Field(default_factory=list)

    def outcome_at(self, tau: float | None) -> tuple[Outcome, Cause | None]:
        """The release: the only step that sees the threshold."""
        if self.stop and self.stop.outcome == "failed":
            return "failed", None
        if self.stop and not self.stops_early(tau):
            return self.stop.outcome, self.stop.cause
        score = self.early_score if self.score is None else self.score
        if tau is not None and score is not None and score < tau:
            return "abstained", "low_score"
        if self.answer is None:
            raise ValueError(f"no candidate answer was made for the threshold {tau}")
        return "answered", None

    def stops_early(self, tau: float | None) -> bool:
        """Whether a gate serving `tau` abstains before it would make the answer call."""
        return tau is not None and self.early_score is not None and self.early_score < tau

    def spent_at(self, tau: float | None) -> list[Usage]:
        """What a gate serving `tau` would spend on this question, with an empty cache."""
        stages = {"claims", *(signal.name for signal in self.signals)}
        if not self.stops_early(tau):
            stages.add("answer")
        return [usage for stage, usage in self.spent.items() if stage in stages]
