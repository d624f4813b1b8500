"""Make a language model answer only when it has grounds to.

The names here are the whole Python interface. They load on first use, to keep the command quick.

Their examples use `my_model`, any function from a prompt to text, and `labelled.csv`, a file with
the columns `question` and `gold`. The tests run them all.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from demur.errors import DemurError, InputError, ModelError
from demur.version import __version__

if TYPE_CHECKING:
    from demur.api import Demur
    from demur.calibration.calibrate import calibrate
    from demur.calibration.target import OutOfReach
    from demur.core.decision import (
        Citation,
        Claim,
        Decision,
        FoundPassage,
        Sentence,
        SignalValue,
        Usage,
    )
    from demur.core.passage import Passage
    from demur.core.question import Question
    from demur.evaluation.from_python import Evaluation
    from demur.gate.policy import Policy
    from demur.models.own.naming import Named
    from demur.models.own.scorer import Scorer
    from demur.steps.signals.own import Candidate

__all__ = [
    "Candidate",
    "Citation",
    "Claim",
    "Decision",
    "Demur",
    "DemurError",
    "Evaluation",
    "FoundPassage",
    "InputError",
    "ModelError",
    "Named",
    "OutOfReach",
    "Passage",
    "Policy",
    "Question",
    "Scorer",
    "Sentence",
    "SignalValue",
    "Usage",
    "__version__",
    "calibrate",
]

_HOMES = {
    "Demur": "api",
    "calibrate": "calibration.calibrate",
    "OutOfReach": "calibration.target",
    "Policy": "gate.policy",
    "Passage": "core.passage",
    "Question": "core.question",
    "Candidate": "steps.signals.own",
    "Evaluation": "evaluation.from_python",
    "Named": "models.own.naming",
    "Scorer": "models.own.scorer",
    **dict.fromkeys(
        ["Citation", "Claim", "Decision", "FoundPassage", "Sentence", "SignalValue", "Usage"],
        "core.decision",
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
