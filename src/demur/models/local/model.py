"""`local:` behind the model interface. The weights load at the first call that is not cached."""

import asyncio
import logging
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from demur.core.calls import Request
from demur.core.typed_calls import Call, Returned
from demur.models.base import ENTAILMENT, CallFailed, Connection, Model
from demur.models.local.weights import device_and_dtype, is_classifier, locate
from demur.models.wrappers.budget import Budget

log = logging.getLogger(__name__)


class AnyEngine(Protocol):
    def submit(self, call: Any, /) -> Future[Any]: ...

    def close(self) -> None: ...


class LocalModel(Model):
    gives_logprobs = True

    def __init__(self, connection: Connection, budget: Budget) -> None:
        self._budget = budget
        self.name, self._task = connection.model, connection.task
        self._device, self._dtype = device_and_dtype(connection.dtype)
        self._loading: asyncio.Future[AnyEngine] | None = None

    @cached_property
    def _location(self) -> tuple[Path, str]:
        return locate(self.name.partition(":")[2])

    @cached_property
    def _is_classifier(self) -> bool:
        return not self._task and is_classifier(self._location[0])

    def identity(self) -> dict[str, str]:
        identity = {"model": self.name, "revision": self._location[1], "dtype": self._dtype}
        return identity | {"kind": ENTAILMENT} if self._is_classifier else identity

    @property
    def is_loaded(self) -> bool:
        loading = self._loading
        return bool(loading and loading.done() and not (loading.cancelled() or loading.exception()))

    def _load(self) -> AnyEngine:
        log.info("loading %s as %s on %s", self.name, self._dtype, self._device)
        if self._task:
            from demur.models.local.relevance import RankingEngine, ReadingEngine

            engine = RankingEngine if self._task == "ranker" else ReadingEngine
            return engine(self._location[0], self._device, self._dtype)
        if self._is_classifier:
            from demur.models.local.entailment import EntailmentEngine

            return EntailmentEngine(self._location[0], self._device, self._dtype)
        from demur.models.local.engine import Engine

        return Engine(self._location[0], self._device, self._dtype)

    async def complete(self, call: Call) -> Returned:
        if self._loading is None:
            self._loading = asyncio.ensure_future(asyncio.to_thread(self._load))
        engine = await asyncio.shield(self._loading)
        if isinstance(call, Request) and (self._task or self._is_classifier):
            raise CallFailed("this is an entailment model, which can only check answers")
        returned: Returned = await asyncio.wrap_future(engine.submit(call))
        self._budget.count(returned)
        return returned

    async def aclose(self) -> None:
        loading, self._loading = self._loading, None
        if loading is not None:
            await asyncio.wait([loading])
            if loading.exception() is None:
                loading.result().close()
