"""A signal and a threshold that suit a model. A preset promises nothing."""

from dataclasses import dataclass
from pathlib import Path

from demur.method.signals.blend import Blend
from demur.models.providers import DEFAULT_MODEL
from demur.stored import load_json


@dataclass(frozen=True)
class Preset:
    blend: Blend
    tau: float


# The blend's score estimates the chance that the answer is right.
_PRESETS = {DEFAULT_MODEL: ("SmolLM2-1.7B-Instruct.json", 0.6)}


def preset_for(model: str) -> Preset | None:
    if model not in _PRESETS:
        return None
    file, tau = _PRESETS[model]
    return Preset(load_json(Path(__file__).parent / "blends" / file, Blend), tau)
