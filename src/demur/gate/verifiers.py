"""Which model judges an answer's sentences."""

import logging
import os
from pathlib import Path

from demur.errors import setting
from demur.gate.settings import Settings
from demur.models.providers import DEFAULT_VERIFIER, has_local

log = logging.getLogger(__name__)


def verifier_for_checks(settings: Settings) -> object:
    """The one that was named; or else the default, or the model where that cannot run."""
    if settings.verifier not in (None, ""):
        return full_name(settings.verifier)
    model = settings.model or os.environ.get("DEMUR_MODEL")
    if model and not has_local():
        return model
    if settings.model:
        log.warning(
            "answers are checked by the embedded verifier; to use your model, give it as %s",
            setting("verifier"),
        )
    return DEFAULT_VERIFIER


def verifier_for_citing(settings: Settings) -> object:
    """None where the model must judge its own answers."""
    return full_name(settings.verifier) or (DEFAULT_VERIFIER if has_local() else None)


def full_name(verifier: object) -> object:
    """A name on the Hub, or a folder, needs no `local:`."""
    return f"local:{verifier}" if is_bare(verifier) else verifier


def is_bare(verifier: object) -> bool:
    if not isinstance(verifier, str):
        return isinstance(verifier, Path)
    return ("/" in verifier and ":" not in verifier) or (bool(verifier) and Path(verifier).is_dir())
