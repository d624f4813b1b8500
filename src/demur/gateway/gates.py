"""The gates that are served, by model name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.gateway.refusals import Refusal
from demur.gateway.storage.records import Ledger
from demur.method.answerer import Answerer
from demur.method.configure import Configuration
from demur.method.flags import Flags
from demur.method.question import Question
from demur.models.base import CallFailed, Connection, Model, Request, Wrapper
from demur.models.budget import Budget
from demur.stored import digest

DEFAULT = "demur"
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._-]")


class Gate:
    def __init__(self, name: str, answerer: Answerer) -> None:
        self.name = name
        self.answerer = answerer
        plan, policy = answerer.plan, answerer.policy
        # A bound policy is the same gate at every address that serves its model.
        bound = policy is not None and policy.bound_to is not None
        identity = digest([policy and policy.digest, bound or plan.model_dump(mode="json")])[:12]
        self.ledger = Ledger(id=identity, name=name, plan=plan, policy=policy)
        self.uncertified = (
            Ledger(id=f"{identity}-uncertified", name=f"{name}-uncertified", plan=plan)
            if bound
            else None
        )

    def ledger_for(self, question: Question) -> Ledger:
        policy = self.answerer.policy
        if self.uncertified and policy and not policy.covers(question.kind):
            return self.uncertified
        return self.ledger


class Gates:
    def __init__(self, flags: Flags, policies: Sequence[str]) -> None:
        self._models: dict[Connection, Model] = {}
        budget = Budget(flags.budget)
        self.by_name: dict[str, Gate] = {}
        for name, file in map(_named, policies) if policies else [(DEFAULT, None)]:
            if name in self.by_name:
                raise InputError(f"two policies are named {name}; give each --policy a NAME=")
            configuration = Configuration(replace(flags, policy=file), budget, self._models)
            self.by_name[name] = Gate(name, Answerer(configuration))
        self.by_name = {DEFAULT: next(iter(self.by_name.values())), **self.by_name}

    @property
    def ledgers(self) -> dict[str, Ledger]:
        pairs = [(gate.ledger, gate.uncertified) for gate in self.by_name.values()]
        return {ledger.id: ledger for pair in pairs for ledger in pair if ledger}

    def named(self, name: str) -> Gate:
        if name not in self.by_name:
            message = f"no model is named {name[:80]!r}; use {' or '.join(self.by_name)}"
            raise Refusal(404, "model_not_found", message, param="model")
        return self.by_name[name]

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
