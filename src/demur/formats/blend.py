"""A blend's file."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from demur.core.blend import Blend
from demur.formats.document import Stored, convert, load_json, save_json


class CoefficientV1(Stored):
    weight: float
    centre: float


class FormulaV1(Stored):
    intercept: float
    terms: dict[str, CoefficientV1] = Field(min_length=1)


class BlendV1(Stored):
    format_version: Literal[1] = 1
    model: str
    formulas: dict[Literal["open", "choice"], FormulaV1] = Field(min_length=1)
    fitted_on: list[str]


def load_blend(path: Path) -> Blend:
    return convert(load_json(path, "blend", [BlendV1]), Blend)


def save_blend(path: Path, blend: Blend) -> None:
    save_json(path, convert(blend, BlendV1))
