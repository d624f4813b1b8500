"""A logistic blend of signals into one score."""

import math
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from demur.core.decision import Frozen, SignalValue
from demur.errors import InputError

Form = Literal["open", "choice"]
# Keeps 0 and 1 at a finite distance from the rest.
_MARGIN = 0.02


def stretched(value: float) -> float:
    """A signal's value as log-odds, the scale on which evidence adds up."""
    return math.log((value + _MARGIN) / (1 - value + _MARGIN))


class Coefficient(Frozen):
    weight: float
    # The stretched value of a typical question, from which contributions are counted.
    centre: float


class Formula(Frozen):
    intercept: float
    terms: dict[str, Coefficient] = Field(min_length=1)

    def apply(self, values: Mapping[str, float]) -> tuple[float, list[SignalValue]]:
        parts = {
            name: term.weight * (stretched(values[name]) - term.centre)
            for name, term in self.terms.items()
        }
        score = (1 + math.tanh((self.intercept + sum(parts.values())) / 2)) / 2
        return score, [
            SignalValue(name=name, value=values[name], contribution=part)
            for name, part in parts.items()
        ]


class Blend(Frozen):
    model: str
    formulas: dict[Form, Formula] = Field(min_length=1)
    # The fingerprints of the questions that it was fitted on, which can never certify it.
    fitted_on: list[str]

    def require_fitted_on(self, model: str) -> None:
        if model != self.model:
            raise InputError(
                f"the blend was fitted on {self.model}, so its scores say nothing of {model}; "
                "fit one for this model with demur blend"
            )

    def formula(self, multiple_choice: bool) -> Formula:
        """A blend fitted on one form of question scores the other with the same formula."""
        form: Form = "choice" if multiple_choice else "open"
        return self.formulas.get(form) or next(iter(self.formulas.values()))
