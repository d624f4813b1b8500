"""What shapes a question's score and answer, besides the model and the prompts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from demur.errors import InputError
from demur.method.decision import Frozen, SignalValue
from demur.method.presets import preset_for
from demur.method.signals.blend import Blend
from demur.method.signals.catalogue import SIGNALS
from demur.method.variants import VARIANTS
from demur.stored import load_json

# The paper sets no limit. From here on the prompt states none either.
MAX_NEEDS = 20
BLEND = "blend"


class Settings(Frozen):
    variant: str = "grounded"
    # A signal's name, or "blend".
    signal: str = "stated"
    blend: Blend | None = None
    keep: float | Literal["tau"] = 0.4
    max_needs: int = Field(default=4, ge=1, le=MAX_NEEDS)

    @model_validator(mode="after")
    def _known(self) -> Self:
        if unknown := {self.variant} - VARIANTS.keys() | {*self.signal_names()} - SIGNALS.keys():
            raise ValueError(f"this demur does not know {min(unknown)!r}")
        return self

    def signal_names(self, multiple_choice: bool | None = None) -> list[str]:
        """The signals in the score of such a question, or of any."""
        if self.blend is None:
            return [self.signal]
        forms = (False, True) if multiple_choice is None else (multiple_choice,)
        return list(
            dict.fromkeys(name for form in forms for name in self.blend.formula(form).terms)
        )

    def score(
        self, recorded: Mapping[str, float], multiple_choice: bool
    ) -> tuple[float, list[SignalValue]]:
        if self.blend:
            return self.blend.formula(multiple_choice).apply(recorded)
        return recorded[self.signal], [SignalValue(name=self.signal, value=recorded[self.signal])]

    def with_signal(self, given: str | Path, model: str) -> Self:
        signal, blend = named_signal(given, model)
        return self.model_copy(update={"signal": signal, "blend": blend})


def named_signal(given: str | Path, model: str) -> tuple[str, Blend | None]:
    name = str(given).strip().lower()
    if name in SIGNALS:
        return name, None
    if name == BLEND:
        if preset := preset_for(model):
            return BLEND, preset.blend
        raise InputError(
            f"{model} has no blend of its own; fit one with demur blend, and name its file"
        )
    if name.endswith(".json") or Path(given).is_file():
        return BLEND, load_json(Path(given), Blend)
    raise InputError(
        f"no signal is named {name!r}; choose from {', '.join(SIGNALS)}, or a blend's file"
    )
