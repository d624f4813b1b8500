"""The user's own checker, such as HHEM or MiniCheck, as a verifier."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from demur.core.calls import Reply, Request
from demur.errors import InputError
from demur.models.base import SCORER, CallFailed, Connection
from demur.models.own.calling import call
from demur.models.own.function import FunctionModel
from demur.models.own.naming import Named
from demur.models.wrappers.budget import Budget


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


class ScorerModel(FunctionModel):
    """Its requests and replies are those of an entailment model."""

    def __init__(self, scorer: Scorer, connection: Connection, budget: Budget) -> None:
        super().__init__(scorer.target, connection, budget)
        self._identity["kind"] = SCORER

    async def _reply(self, request: Request) -> Reply:
        await self._take_turn()
        pairs = [(evidence, claim) for evidence, claim in json.loads(request.prompt)]
        given = await call(self._function, pairs, self.name, self._connection.timeout)
        try:
            chances = [float(one) for one in given if not isinstance(one, str)]
        except (TypeError, ValueError, RuntimeError):
            chances = []
        if len(chances) != len(pairs) or not all(0 <= one <= 1 for one in chances):
            raise CallFailed(f"{self.name} did not return one number from 0 to 1 for each pair")
        return Reply(json.dumps([[one, None] for one in chances]), cost=0.0)
