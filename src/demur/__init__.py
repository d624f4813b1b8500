"""Make a language model answer only when it has grounds to.

The names here are the whole Python interface. They load on first use, to keep the command quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from demur.errors import DemurError, InputError, ModelError
from demur.version import __version__

if TYPE_CHECKING:
    from demur.api import Demur
    from demur.calibration.calibrate import OutOfReach, calibrate
    from demur.method.decision import Claim, Decision, SignalValue, Usage
    from demur.method.policy import Policy
    from demur.method.question import Question

__all__ = [
    "Claim",
    "Decision",
    "Demur",
    "DemurError",
    "InputError",
    "ModelError",
    "OutOfReach",
    "Policy",
    "Question",
    "SignalValue",
    "Usage",
    "__version__",
    "calibrate",
]

_HOMES = {
    "Demur": "api",
    "calibrate": "calibration.calibrate",
    "OutOfReach": "calibration.calibrate",
    "Policy": "method.policy",
    "Question": "method.question",
    **dict.fromkeys(["Claim", "Decision", "SignalValue", "Usage"], "method.decision"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
