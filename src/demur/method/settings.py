"""Everything besides the model that shapes a question's score and answer."""

from typing import Literal

from pydantic import Field, field_validator

from demur.method.decision import Frozen
from demur.method.prompts import check_template, own_templates
from demur.method.signals.blend import Blend

# The paper sets no limit. From here on the prompt states none either.
MAX_NEEDS = 20


class Settings(Frozen):
    variant: str = "grounded"
    # A signal's name, or "blend".
    signal: str = "stated"
    blend: Blend | None = None
    keep: float | Literal["tau"] = 0.4
    max_needs: int = Field(default=4, ge=1, le=MAX_NEEDS)
    # Whole texts, so that a stored policy or run does not change when our templates do.
    templates: dict[str, str] = Field(default_factory=lambda: dict(own_templates()))

    @field_validator("templates")
    @classmethod
    def _usable(cls, templates: dict[str, str]) -> dict[str, str]:
        for name, template in templates.items():
            check_template(name, template)
        return {**own_templates(), **templates}

    def signal_names(self, multiple_choice: bool | None = None) -> list[str]:
        """The signals in the score of such a question, or of any."""
        if self.blend is None:
            return [self.signal]
        forms = (False, True) if multiple_choice is None else (multiple_choice,)
        return list(
            dict.fromkeys(name for form in forms for name in self.blend.formula(form).terms)
        )


class Setup(Frozen):
    """A model with its settings: what a run measured, and what a policy is bound to."""

    model: str
    identity: dict[str, str]
    # Whether the endpoint in `identity` was the user's own choice, to be used again.
    own_endpoint: bool = False
    settings: Settings
