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


# The score estimates the chance of being right, so 0.5 answers what is likelier right than wrong.
_PRESETS = {DEFAULT_MODEL: ("one-call", "SmolLM2-1.7B-Instruct.json", 0.5)}


def preset_for(model: object) -> Preset | None:
    if not isinstance(model, str) or model not in _PRESETS:
        return None
    variant, file, threshold = _PRESETS[model]
    return Preset(variant, load_blend(Path(__file__).parent / "blends" / file), threshold)
