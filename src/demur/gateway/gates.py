"""The gates that are served, by model name."""

import asyncio
import logging
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from demur.core.assessment import Assessment
from demur.core.calls import Request
from demur.core.collection import Collection
from demur.core.question import Question
from demur.core.typed_calls import Search
from demur.documents.retrievers import FolderRetriever
from demur.errors import DemurError, InputError, ModelError
from demur.gate.connect import OpenModels
from demur.gate.gate import Gate, UnfitVerifier
from demur.gate.purposes import Purpose, main_purpose, only_for, purpose_of
from demur.gate.settings import Settings
from demur.gateway.guard.settings import GuardSettings
from demur.gateway.policies import settings_by_name
from demur.gateway.refusals import Refusal
from demur.gateway.storage.records import UNCERTIFIED, GuardMode, Ledger
from demur.models.base import CallFailed, Wrapper
from demur.models.served.endpoint import find_endpoint
from demur.models.wrappers.budget import Budget
from demur.stored import digest

log = logging.getLogger(__name__)

DEFAULT = "demur"
CITED = "demur-cited"
_WITH_PASSAGES = Question("?", needs_passages=True)
_SECONDS_FOR_A_TRIAL = 120

Register = Callable[[list[Ledger]], None]


class ServedGate:
    """A gate under the name that clients call it by, with the ledgers of its decisions."""

    def __init__(
        self,
        name: str,
        gate: Gate,
        taken: Container[str],
        ledger_name: str | None = None,
        guard: GuardMode | None = None,
    ) -> None:
        """`taken` are the policies' names."""
        self.name = name
        self.gate = gate
        plan, policy = gate.plan, gate.policy
        bound = policy is not None and policy.bound_to is not None
        identity = _ledger_id(gate, guard)
        self.ledger = Ledger(
            id=identity, name=ledger_name or name, plan=plan, policy=policy, guard=guard
        )
        apart = {"id": identity + UNCERTIFIED, "name": _free(name + UNCERTIFIED, taken)}
        self._parts = policy.parts if policy else []
        self.uncertified = None
        if bound or self._parts:
            self.uncertified = self.ledger.model_copy(update=apart | {"policy": None})

    @property
    def is_loaded(self) -> bool:
        return all(model.is_loaded for model in self.gate.models.values())

    def filing(self, question: Question, assessment: Assessment) -> tuple[Ledger, int | None]:
        """The ledger that a decision belongs in, and the place of its part in the policy."""
        part = self.gate.part_for(question, assessment)
        if self.uncertified and part is None:
            return self.uncertified, None
        return self.ledger, self._parts.index(part) if part in self._parts else None


def _ledger_id(gate: Gate, guard: GuardMode | None) -> str:
    """All that decides an outcome, with each step's version. Edited documents make no new gate."""
    spec = gate.spec.model_dump(mode="json", exclude={"own_endpoints"})
    for name in Collection._fields:
        spec["identities"].get("retriever", {}).pop(name, None)
    app = guard and [guard, gate.settings.model]
    return digest([spec, gate.threshold, gate.policy and gate.policy.digest, app])[:12]


def _free(name: str, taken: Container[str]) -> str:
    """A policy owns its name, so a gate that demur adds gives way."""
    return next(one for n in count(1) if (one := f"{name}-{n}" if n > 1 else name) not in taken)


async def _try_verifier(gate: Gate) -> None:
    """One that cannot be asked yet is tried at the first request, before any reply is released."""
    borrowing = [one for one in gate.connections.values() if one.borrows_key]
    if any(find_endpoint(one).service.needs_key for one in borrowing):
        return
    try:
        await asyncio.wait_for(gate.require_fit_verifier(), _SECONDS_FOR_A_TRIAL)
    except UnfitVerifier:
        raise
    except (ModelError, TimeoutError):
        log.warning("%s cannot be asked yet, and will be tried at the first request", gate.verifier)


class ServedGates:
    def __init__(
        self, settings: Settings, policies: Sequence[str], guard: GuardSettings | None = None
    ) -> None:
        self._models: OpenModels = {}
        settings = replace(settings, serves=True)
        self.settings, self._budget = settings, Budget(settings.budget, many_jobs=True)
        self._opened_later: dict[str, ServedGate] = {}
        self._opening = asyncio.Lock()
        # Whether a request with passages gets another gate than one without.
        self.cites_apart = not (policies or guard) and (
            purpose_of(_WITH_PASSAGES, settings) != main_purpose(settings)
        )
        named = settings_by_name(settings, policies) or {DEFAULT: settings}
        if guard:
            named = {name: guard.for_the_check(own) for name, own in named.items()}
        mode = guard.mode if guard else None
        served = {
            name: ServedGate(name, self._gate(main_purpose(own), own), named, guard=mode)
            for name, own in named.items()
        }
        self.first = served.get(DEFAULT) or next(iter(served.values()))
        self.by_name = {DEFAULT: self.first, **served}
        self._check_name = _free("demur-check", self.by_name)
        self.opened_on_demand = {CITED, self._check_name}

    def _gate(self, purpose: Purpose, settings: Settings) -> Gate:
        return Gate(only_for(purpose, settings), self._budget, self._models)

    @property
    def ledgers(self) -> dict[str, Ledger]:
        gates = [*self.by_name.values(), *self._opened_later.values()]
        pairs = [(gate.ledger, gate.uncertified) for gate in gates]
        return {ledger.id: ledger for pair in pairs for ledger in pair if ledger}

    def named(self, name: str) -> ServedGate:
        if name not in self.by_name:
            message = f"no model is named {name[:80]!r}; use {' or '.join(self.by_name)}"
            raise Refusal(404, "model_not_found", message, param="model")
        return self.by_name[name]

    def guarding(self, question: Question) -> ServedGate:
        """A request names the app's model and no gate, so each policy takes what it covers."""
        for served in dict.fromkeys(self.by_name.values()) if len(self.by_name) > 1 else ():
            policy = served.gate.policy
            if policy and not served.gate.flaw and policy.part_for(question.kind, question.group):
                return served
        return self.first

    async def answering(self, name: str, question: Question, register: Register) -> ServedGate:
        served = self.named(name)
        is_cited = self.cites_apart and question.passages
        return await self._on_demand("cite", register) if is_cited else served

    async def checking(self, name: str, register: Register) -> ServedGate:
        """`demur` is the first gate that checks, if one does."""
        if self.first.ledger.guard:
            return await self._apart_from_the_app(self.named(name), register)
        if name != DEFAULT:
            return self.named(name)
        served = next((one for one in self.by_name.values() if one.gate.spec.checks), None)
        return served or await self._on_demand("check", register)

    async def _apart_from_the_app(self, guarding: ServedGate, register: Register) -> ServedGate:
        """The same gate with an audit of its own, since the app's must hold only its replies."""
        name = _free(f"{guarding.name}-check", self.by_name)
        if name not in self._opened_later:
            served = ServedGate(name, guarding.gate, self.by_name)
            await asyncio.to_thread(
                register, list(filter(None, [served.ledger, served.uncertified]))
            )
            self._opened_later[name] = served
        return self._opened_later[name]

    async def _on_demand(self, purpose: Purpose, register: Register) -> ServedGate:
        """It opens at its first request, so that a server that needs no verifier fetches none."""
        if served := self._opened_later.get(purpose):
            return served
        # One at a time, or both gates would open a copy of the verifier.
        async with self._opening:
            if purpose not in self._opened_later:
                self._opened_later[purpose] = await asyncio.to_thread(self._open, purpose, register)
        return self._opened_later[purpose]

    def _open(self, purpose: Purpose, register: Register) -> ServedGate:
        checks = purpose == "check"
        try:
            gate = self._gate(purpose, self.settings)
        except InputError as error:
            work = "check answers" if checks else "answer from passages"
            raise DemurError(f"this server cannot {work}: {error}") from error
        # Clients ask the cited gate as `demur`, so the metrics and the log keep that name.
        name, ledger_name = (self._check_name, None) if checks else (DEFAULT, CITED)
        served = ServedGate(name, gate, self.by_name, ledger_name)
        register([served.ledger])
        return served

    async def warm(self) -> None:
        """Try a default verifier and load local weights now, so that no client waits for either."""
        for gate in dict.fromkeys(served.gate for served in self.by_name.values()):
            await _try_verifier(gate)
        for model in self._models.values():
            # A cached reply would load nothing.
            while isinstance(model, Wrapper):
                model = model.inner
            if isinstance(model, FolderRetriever):
                try:
                    await model.complete(Search("Hello", (), 1))
                except CallFailed as error:
                    raise DemurError(str(error)) from error
            elif not model.is_loaded:
                # A model that cannot chat fails the call, but only once it has loaded.
                with suppress(CallFailed):
                    await model.complete(Request("Hello", 1))

    @property
    def are_loaded(self) -> bool:
        """Of the gates that open at the start."""
        return all(served.is_loaded for served in self.by_name.values())

    @property
    def not_yet_loaded(self) -> list[str]:
        """The gates that open at their first request, until their weights are in."""
        names = {"cite": CITED} if self.cites_apart else {}
        if not any(served.gate.spec.checks for served in self.by_name.values()):
            names["check"] = self._check_name
        loaded = {purpose for purpose, one in self._opened_later.items() if one.is_loaded}
        return [name for purpose, name in names.items() if purpose not in loaded]

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()
