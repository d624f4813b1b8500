"""One set of settings serves two gates in Python and in the gateway: one answers, one checks."""

import logging
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from demur.errors import setting
from demur.gate.settings import Settings
from demur.models.providers import DEFAULT_VERIFIER

log = logging.getLogger(__name__)


def asks_for_checks(settings: Settings) -> bool:
    return (settings.variant or "").strip().lower() == "check"


def for_checking(settings: Settings) -> Settings:
    """Without what only concerns answering."""
    if asks_for_checks(settings):
        return settings
    return replace(
        settings,
        variant="check",
        signal=None,
        signals=(),
        prompts=None,
        keep=None,
        max_needs=None,
        effort=None,
        dtype=None,
    )


def for_answering(settings: Settings) -> Settings:
    """Without what only concerns checking."""
    verifier = None if _is_bare(settings.verifier) else settings.verifier
    return replace(settings, verifier=verifier, trim=False)


def verifier_for(settings: Settings) -> object:
    """The one that was named; or else the default, or the model where that cannot run."""
    if settings.verifier not in (None, ""):
        return full_name(settings.verifier)
    model = settings.model or os.environ.get("DEMUR_MODEL")
    if model and not all(map(find_spec, ("torch", "transformers"))):
        return model
    if settings.model:
        log.warning(
            "answers are checked by the embedded verifier; to use your model, give it as %s",
            setting("verifier"),
        )
    return DEFAULT_VERIFIER


def full_name(verifier: object) -> object:
    """A name on the Hub, or a folder, needs no `local:`."""
    return f"local:{verifier}" if _is_bare(verifier) else verifier


def _is_bare(verifier: object) -> bool:
    if not isinstance(verifier, str):
        return isinstance(verifier, Path)
    return ("/" in verifier and ":" not in verifier) or (bool(verifier) and Path(verifier).is_dir())
