"""Shadow mode: the reply goes to the app at once, and is checked and stored behind it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy.exc import SQLAlchemyError

from demur.background import json_beside_the_loop
from demur.errors import InputError
from demur.gateway.guard.checking import Checker
from demur.gateway.guard.exchange import Call, read_reply
from demur.gateway.guard.relay import Outlet, pass_through
from demur.gateway.guard.traces import trace_reply
from demur.gateway.guard.upstream import MAX_REPLY_BYTES, Upstream
from demur.gateway.headers import pending_headers
from demur.gateway.protocols.base import ReportedError, UnreadableReply
from demur.gateway.refusals import Refusal
from demur.gateway.storage.patience import cause_of

log = logging.getLogger(__name__)

_MAX_WAITING_BYTES = 256 * 2**20
# Enough to fill the verifier's batches.
_CHECKS_AT_ONCE = 16
SECONDS_TO_FINISH = 30


@dataclass
class Copy:
    """Of a reply that the app was sent."""

    call: Call
    content: bytearray = field(default_factory=bytearray)
    failure: str | None = None
    # If not, the app hung up, which it may also do once it has the last event.
    has_ended: bool = False

    def add(self, piece: bytes) -> None:
        if len(self.content) + len(piece) > MAX_REPLY_BYTES:
            self.failure = "the upstream's reply is too large to check"
        else:
            self.content += piece

    @property
    def size(self) -> int:
        return self.call.size + len(self.content)


class Shadow:
    def __init__(
        self,
        upstream: Upstream,
        checker: Checker,
        room: int,
        seconds_left: Callable[[], float | None],
    ) -> None:
        """No more than `room` replies wait for their check or are in it. `seconds_left` is what
        remains of a shutdown, or None before one."""
        self._upstream, self._checker, self._room = upstream, checker, room
        self._service, self._seconds_left = checker.service, seconds_left
        self._relays: set[asyncio.Task[None]] = set()
        self._checks: set[asyncio.Task[None]] = set()
        self._bytes = 0
        self._turns = asyncio.Semaphore(_CHECKS_AT_ONCE)
        self._unsaved_drops = 0
        self._saving: asyncio.Task[None] | None = None
        self._service.metrics.shadowed.set_function(lambda: len(self._checks))

    async def serve(self, call: Call, outlet: Outlet) -> None:
        copy, headers = Copy(call), pending_headers(call.id)
        if relay := asyncio.current_task():
            self._relays.add(relay)
            relay.add_done_callback(self._relays.remove)
        try:
            async with self._upstream.post(call.api.PATH, call.body, call.headers) as response:
                if response.is_error:
                    copy.failure = f"the upstream answered {response.status_code}"
                await pass_through(self._upstream, response, outlet, headers, copy.add)
                await trace_reply(call, copy.content)
            copy.has_ended = True
            await outlet.write(b"", ends=True)
        except Refusal as refusal:
            copy.failure = str(refusal)
            if not outlet.has_started:
                refusal.headers |= headers
                raise
        finally:
            self._offer(copy)

    def _offer(self, copy: Copy) -> None:
        is_full = len(self._checks) >= self._room or self._bytes + copy.size > _MAX_WAITING_BYTES
        if is_full or self._seconds_left() == 0:
            self._drop()
            return
        self._bytes += copy.size
        check = asyncio.create_task(self._check_in_turn(copy))
        self._checks.add(check)

        def forget(done: asyncio.Task[None]) -> None:
            self._checks.remove(done)
            self._bytes -= copy.size
            error = None if done.cancelled() else done.exception()
            if done.cancelled() or error:
                self._drop()
            if isinstance(error, SQLAlchemyError):
                log.error("a shadowed reply was not stored: %s", cause_of(error))
            elif error:
                log.error("a shadowed reply was not checked", exc_info=error)

        check.add_done_callback(forget)

    async def _check_in_turn(self, copy: Copy) -> None:
        async with self._turns:
            await self._check(copy)

    async def _check(self, copy: Copy) -> None:
        call, reading, failure = copy.call, None, copy.failure
        try:
            reading = await self._checker.read(call)
            if not failure:
                content = bytes(copy.content)
                reply = await json_beside_the_loop(len(content), lambda: read_reply(call, content))
                await self._checker.decide(call, reading, reply.draft)
                return
        except ReportedError:
            failure = "the upstream reported an error"
        except InputError as problem:
            failure = str(problem)
        except UnreadableReply as problem:
            failure = str(problem) if copy.has_ended else "the app hung up before the reply ended"
        await self._checker.fail(call, reading, failure)

    def _drop(self) -> None:
        self._service.metrics.dropped.inc()
        self._unsaved_drops += 1
        if self._saving is None or self._saving.done():
            self._saving = asyncio.create_task(self._save_drops())

    async def _save_drops(self) -> None:
        store, ledger = self._service.store, self._service.gates.first.ledger
        # After a failure, they are saved with the next drop.
        with suppress(SQLAlchemyError):
            while count := self._unsaved_drops:
                await asyncio.to_thread(store.count_dropped, ledger.id, count)
                self._unsaved_drops -= count

    async def aclose(self) -> None:
        # A reply that was just cut off has yet to offer its copy.
        await asyncio.gather(*self._relays, return_exceptions=True)
        if self._checks:
            seconds = SECONDS_TO_FINISH if (left := self._seconds_left()) is None else left
            _, unfinished = await asyncio.wait(self._checks, timeout=seconds)
            for check in unfinished:
                check.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        if self._saving:
            await self._saving
