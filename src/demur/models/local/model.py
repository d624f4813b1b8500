"""`local:` behind the model interface. The weights load at the first call that is not cached."""

import asyncio
import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from demur.core.calls import Request
from demur.core.typed_calls import Call, Returned
from demur.errors import DemurError
from demur.models.base import ENTAILMENT, CallFailed, Connection, Model
from demur.models.local.weights import device_and_dtype, is_classifier, locate
from demur.models.wrappers.budget import Budget

log = logging.getLogger(__name__)


class LocalModel(Model):
    gives_logprobs = True

    def __init__(self, connection: Connection, budget: Budget) -> None:
        self._budget = budget
        self.name, self._task = connection.model, connection.task
        self._device, self._dtype = device_and_dtype(connection.dtype)
        # No daemon: Python aborts if it ends while a thread is inside PyTorch.
        self._worker = ThreadPoolExecutor(1, "demur-model")
        self._loading: Future[Any] | None = None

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
        return bool(loading and loading.done() and not loading.exception())

    def _load(self) -> Any:
        log.info("loading %s as %s on %s", self.name, self._dtype, self._device)
        how = self._location[0], self._device, self._dtype
        if self._task:
            from demur.models.local.relevance import Ranker, Reader

            return Ranker(*how) if self._task == "ranker" else Reader(*how)
        if self._is_classifier:
            from demur.models.local.entailment import Entailment

            return Entailment(*how)
        from demur.models.local.engine import Engine

        return Engine(*how, self._worker)

    async def complete(self, call: Call) -> Returned:
        self._loading = self._loading or self._worker.submit(self._load)
        if not self._loading.done():
            await asyncio.shield(asyncio.wrap_future(self._loading))
        loaded = self._loading.result()
        if not (self._task or self._is_classifier):
            returned: Returned = await loaded.complete(call)
        elif isinstance(call, Request):
            raise CallFailed("this is an entailment model, which can only check answers")
        else:
            try:
                returned = await asyncio.wrap_future(self._worker.submit(loaded, call))
            except (RuntimeError, IndexError, ValueError, FloatingPointError) as error:
                raise CallFailed(f"{self.name} failed: {str(error).splitlines()[0]}") from error
        self._budget.count(returned)
        return returned

    async def aclose(self) -> None:
        if self._loading:
            with suppress(DemurError):
                await asyncio.wrap_future(self._loading)
        self._worker.shutdown(cancel_futures=True)
        self._loading = None
