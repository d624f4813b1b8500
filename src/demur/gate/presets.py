"""A variant, a signal and a threshold that suit a model. A preset promises nothing."""

from dataclasses import dataclass
from pathlib import Path

from demur.core.blend import Blend
from demur.formats.blend import load_blend
from demur.models.providers import DEFAULT_MODEL


@dataclass(frozen=True)
class Preset:
    variant: str
    blend: Blend
    threshold: float


def preset_for(model: object) -> Preset | None:
    if model != DEFAULT_MODEL:
        return None
    blend = load_blend(Path(__file__).parent / "blends/SmolLM2-1.7B-Instruct.json")
    # The score estimates the chance of being right, so 0.5 answers what is likelier right.
    return Preset("one-call", blend, 0.5)
