"""All that is to be asked of one model about each question: what a run measures, a policy is
bound to, and a worker is sent."""

from pydantic import Field, field_validator

from demur.method.assessment import Assessment
from demur.method.calls import Transcript, together
from demur.method.decision import Frozen
from demur.method.pipeline import assess
from demur.method.prompts import check_template, own_templates
from demur.method.question import Question
from demur.method.settings import Settings
from demur.method.signals.catalogue import SIGNALS
from demur.models.base import Model


class Arm(Frozen):
    """One assessment of each question, which serves every threshold in `taus`."""

    settings: Settings
    # None stands for no gate at all.
    taus: list[float | None] = Field(min_length=1)
    # Make the candidate answer also below the thresholds, as calibrating needs.
    always_answer: bool = False
    also_record: list[str] = []

    @property
    def uses_tokens(self) -> bool:
        signals = [SIGNALS[name] for name in [*self.settings.signal_names(), *self.also_record]]
        return any(signal.needs_tokens or signal.likes_tokens for signal in signals)


class Plan(Frozen):
    model: str
    identity: dict[str, str]
    # Whether the endpoint in `identity` was the user's own choice, to be used again.
    own_endpoint: bool = False
    logprobs: bool = False
    arms: list[Arm] = Field(min_length=1)
    # Whole texts, so that a stored policy or run does not change when our templates do.
    templates: dict[str, str]

    @field_validator("templates")
    @classmethod
    def _usable(cls, templates: dict[str, str]) -> dict[str, str]:
        for name, template in templates.items():
            check_template(name, template)
        return {**own_templates(), **templates}

    async def assess(
        self, question: Question, model: Model, *, always_answer: bool = False
    ) -> tuple[list[Assessment], Transcript]:
        transcript = Transcript(question, model, self.templates, logprobs=self.logprobs)
        assessments = await together(
            assess(
                transcript,
                arm.settings,
                tau=min((tau for tau in arm.taus if tau is not None), default=None),
                always_answer=always_answer or arm.always_answer,
                also_record=arm.also_record,
            )
            for arm in self.arms
        )
        return assessments, transcript
