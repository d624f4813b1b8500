"""The user's own signals: named functions, given in Python or found through an entry point."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, SupportsFloat

from demur.core.assessment import Assessment
from demur.core.decision import Claim
from demur.core.question import Question
from demur.errors import InputError
from demur.models.base import CallFailed
from demur.models.own.calling import call, describe
from demur.models.own.naming import Named, fingerprint
from demur.steps.context import Context
from demur.steps.signals.catalogue import SIGNALS

ENTRY_POINTS = "demur.signals"
# Words that mean something else where a signal is named.
_RESERVED = {*SIGNALS, "blend", "all", "claims", "answer"}


@dataclass(frozen=True)
class Candidate:
    """An answer that has not been released yet: what your own signal is given to score.

    It holds the `question`, the `answer` as text, its `label` in multiple choice, and the `claims`
    that it rests on. The signal returns a number from 0 to 1; higher means likelier right.

    >>> def brevity(candidate: Candidate) -> float:
    ...     return 1 / len(candidate.answer.split())
    >>> Demur(my_model, signal=brevity).ask("Which planet is red?").score
    1.0
    """

    question: Question
    answer: str
    label: str | None
    claims: tuple[Claim, ...]


def own_name(given: object) -> str:
    name = given.name if isinstance(given, Named) else getattr(given, "__name__", "")
    if not callable(_function(given)) or not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(
            "a signal needs a function, and a name of letters, digits, '_' and '-'; "
            "define it with def, or give Named('NAME', function)"
        )
    if name.lower() in _RESERVED:
        raise InputError(f"demur already uses the name {name!r}; give the signal another")
    return name.lower()


def _function(given: object) -> Any:
    return given.target if isinstance(given, Named) else given


class OwnSignal:
    def __init__(self, given: object, timeout: float) -> None:
        self.name, self._function = own_name(given), _function(given)
        self.fingerprint = fingerprint(self._function)
        self._timeout = timeout

    async def __call__(self, assessment: Assessment, context: Context) -> float:
        candidate = Candidate(
            context.question, assessment.answer or "", assessment.label, tuple(assessment.claims)
        )
        value = await call(self._function, candidate, f"the signal {self.name}", self._timeout)
        # Not every value with a `__float__` is one number: it may be an array.
        with suppress(TypeError, ValueError, OverflowError):
            if isinstance(value, SupportsFloat) and 0 <= float(value) <= 1:
                return float(value)
        raise CallFailed(
            f"the signal {self.name} returned something other than a number from 0 to 1"
        )


def installed_signals() -> list[str]:
    return sorted({point.name.lower() for point in entry_points(group=ENTRY_POINTS)} - _RESERVED)


class OwnSignals(dict[str, OwnSignal]):
    """The given signals by name. An installed one is imported when it is first looked up."""

    def __init__(self, given: Iterable[object] = (), timeout: float = 300.0) -> None:
        self._timeout = timeout
        for signal in (OwnSignal(one, timeout) for one in given):
            if self.setdefault(signal.name, signal).fingerprint != signal.fingerprint:
                raise InputError(f"two signals are named {signal.name}; rename one")

    def __missing__(self, name: str) -> OwnSignal:
        points = [one for one in entry_points(group=ENTRY_POINTS) if one.name.lower() == name]
        if len({point.value for point in points}) > 1:
            raise InputError(f"two installed packages have a signal named {name}; remove one")
        if not points:
            raise InputError(
                f"no signal is named {name!r}; choose from "
                f"{', '.join(dict.fromkeys([*SIGNALS, *self, *installed_signals()]))}, "
                "or a blend's file. "
                "For one of your own, install its package, or in Python pass it in signals"
            )
        try:
            loaded = points[0].load()
        except Exception as error:
            raise InputError(f"loading the signal {name} {describe(error)}") from error
        return self.setdefault(name, OwnSignal(Named(name, _function(loaded)), self._timeout))

    def fingerprints(self, names: Iterable[str]) -> dict[str, str]:
        """Of those that are not built in."""
        return {name: self[name].fingerprint for name in names if name not in SIGNALS}

    def require(self, measured: dict[str, str], by: str) -> None:
        """Refuse unless each signal is the same function as when it was measured."""
        for name, stored in measured.items():
            if self[name].fingerprint != stored:
                raise InputError(
                    f"{by} was measured with another function for the signal {name}; "
                    "use that one, or evaluate and calibrate again"
                )
