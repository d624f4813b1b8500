"""Which model verifies an answer's sentences."""

import os
from pathlib import Path

from demur.gate.settings import Settings
from demur.models.own.scorer import Scorer
from demur.models.providers import DEFAULT_VERIFIER

EMBEDDED = "embedded"


def verifier_in(settings: Settings) -> object:
    """The one that was named; or else the served model that was named; or else the embedded one."""
    if settings.verifier not in (None, ""):
        return full_name(settings.verifier)
    return served_model(settings) or DEFAULT_VERIFIER


def served_model(settings: Settings) -> object:
    """A user's own function counts as served. A model that runs in this process is too small."""
    model = settings.model or os.environ.get("DEMUR_MODEL")
    return None if isinstance(model, str) and model.strip().lower().startswith("local:") else model


def full_name(verifier: object) -> object:
    """A name on the Hub, or a folder, needs no `local:`."""
    if isinstance(verifier, str) and verifier.strip().lower() == EMBEDDED:
        return DEFAULT_VERIFIER
    return f"local:{verifier}" if _is_bare(verifier) else verifier


def only_verifies(verifier: object) -> bool:
    """Whether it cannot chat, and so is of no use to a gate with claims."""
    return isinstance(verifier, Scorer) or full_name(verifier) is not verifier


def shown_name(model: str) -> str:
    return f"the {EMBEDDED} verifier" if model == DEFAULT_VERIFIER else model


def _is_bare(verifier: object) -> bool:
    if not isinstance(verifier, str):
        return isinstance(verifier, Path)
    return ("/" in verifier and ":" not in verifier) or (bool(verifier) and Path(verifier).is_dir())
