"""The gates that are served, by model name."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from demur.core.assessment import Assessment
from demur.core.calls import Request
from demur.core.question import Question
from demur.errors import DemurError, InputError
from demur.formats.gateway import ledger_id
from demur.gate.connect import OpenModels
from demur.gate.gate import Gate
from demur.gate.policy import Policy
from demur.gate.purposes import main_purpose, only_for
from demur.gate.settings import Settings
from demur.gateway.refusals import Refusal
from demur.gateway.storage.records import Ledger
from demur.models.base import CallFailed, Wrapper
from demur.models.wrappers.budget import Budget

DEFAULT = "demur"
_CHECK = "demur-check"
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._-]")


class ServedGate:
    """A gate under the name that clients call it by, with the ledgers of its decisions."""

    def __init__(self, name: str, gate: Gate) -> None:
        self.name = name
        self.gate = gate
        plan, policy = gate.plan, gate.policy
        bound = policy is not None and policy.bound_to is not None
        identity = ledger_id(policy.digest if policy else None, None if bound else plan)
        self.ledger = Ledger(id=identity, name=name, plan=plan, policy=policy)
        self.uncertified = (
            Ledger(id=f"{identity}-uncertified", name=f"{name}-uncertified", plan=plan)
            if bound
            else None
        )

    def ledger_for(self, question: Question, assessment: Assessment) -> Ledger:
        if self.uncertified and not self.gate.certifies(question, assessment):
            return self.uncertified
        return self.ledger


class ServedGates:
    def __init__(self, settings: Settings, policies: Sequence[str]) -> None:
        self._models: OpenModels = {}
        self._settings, self._budget = settings, Budget(settings.budget)
        self._own_check: ServedGate | None = None
        self._opening = asyncio.Lock()
        self.by_name: dict[str, ServedGate] = {}
        for name, file in map(_named, policies) if policies else [(DEFAULT, None)]:
            if name in self.by_name:
                raise InputError(f"two policies are named {name}; give each --policy a NAME=")
            own = replace(settings, policy=Policy.load(file) if file else None)
            own = only_for(main_purpose(own), own)
            self.by_name[name] = ServedGate(name, Gate(own, self._budget, self._models))
        self.by_name = {DEFAULT: next(iter(self.by_name.values())), **self.by_name}

    @property
    def ledgers(self) -> dict[str, Ledger]:
        gates = filter(None, [*self.by_name.values(), self._own_check])
        pairs = [(gate.ledger, gate.uncertified) for gate in gates]
        return {ledger.id: ledger for pair in pairs for ledger in pair if ledger}

    def named(self, name: str) -> ServedGate:
        if name not in self.by_name:
            message = f"no model is named {name[:80]!r}; use {' or '.join(self.by_name)}"
            raise Refusal(404, "model_not_found", message, param="model")
        return self.by_name[name]

    async def checking(self, name: str, register: Callable[[list[Ledger]], None]) -> ServedGate:
        """`demur` is the first gate that checks. Failing one, a gate opens at the first request, so
        that a server that only answers fetches no verifier."""
        if name != DEFAULT:
            return self.named(name)
        if served := next((one for one in self.by_name.values() if one.gate.spec.checks), None):
            return served
        async with self._opening:
            if self._own_check is None:
                self._own_check = await asyncio.to_thread(self._open_check, register)
        return self._own_check

    def _open_check(self, register: Callable[[list[Ledger]], None]) -> ServedGate:
        try:
            gate = Gate(only_for("check", self._settings), self._budget, self._models)
        except InputError as error:
            raise DemurError(f"this server cannot check answers: {error}") from error
        served = ServedGate(_CHECK, gate)
        register([served.ledger])
        return served

    async def warm(self) -> None:
        """Load local weights now, so that no client waits for them."""
        for connection, model in self._models.items():
            if connection.model.startswith("local:"):
                # A cached reply would load nothing.
                while isinstance(model, Wrapper):
                    model = model.inner
                with suppress(CallFailed):
                    await model.complete(Request("Hello", 1))

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()


def _named(given: str) -> tuple[str, Path | None]:
    name, equals, file = given.partition("=")
    if not equals or Path(given).is_file():
        return _NOT_IN_A_NAME.sub("-", Path(given).stem), Path(given)
    if not name or _NOT_IN_A_NAME.search(name):
        raise InputError(f"{name!r} is no name for a policy; use letters, digits, '.', '_' and '-'")
    return name, Path(file).expanduser()
