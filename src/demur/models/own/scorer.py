"""The user's own checker, such as HHEM or MiniCheck, as a verifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from demur.core.typed_calls import Chances, Result, Verify
from demur.errors import InputError
from demur.models.base import SCORER, CallFailed
from demur.models.own.function import OwnModel
from demur.models.own.naming import Named


@dataclass(frozen=True)
class Scorer(Named):
    """A verifier of your own. `target` turns (evidence, claim) pairs into probabilities of support.

    It is given a list of pairs, and returns a number from 0 to 1 for each, which is that claim's
    score. It may be plain or async, and is called for one reply at a time. `name` is as in `Named`.

    >>> exact = Scorer("exact", lambda pairs: [claim in evidence for evidence, claim in pairs])
    >>> Demur(verifier=exact).check("", "Refunds take 5 days.", ["Refunds take 5 days."]).score
    1.0
    """

    target: Callable[[list[tuple[str, str]]], Any]

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip() and callable(self.target)):
            raise InputError(
                "Scorer takes a name first, then a function of (evidence, claim) pairs"
            )


class ScorerModel(OwnModel):
    def identity(self) -> dict[str, str]:
        return self._identity | {"kind": SCORER}

    async def complete(self, verify: Verify) -> Result[list[Chances]]:
        async with self._throttle.slot():
            given = await self._call(list(verify.pairs))
        try:
            chances = [float(one) for one in given if not isinstance(one, str)]
        except (TypeError, ValueError, RuntimeError):
            chances = []
        if len(chances) != len(verify.pairs) or not all(0 <= one <= 1 for one in chances):
            raise CallFailed(f"{self.name} did not return one number from 0 to 1 for each pair")
        return Result([Chances(one, None) for one in chances])
