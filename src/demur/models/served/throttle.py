"""Our own limits on calls: how many at once, and how many a minute."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

_BACK_OFF = 0.7
_RECOVERY_PER_REPLY = 0.2
# This many 429s in a row mean that the whole quota is used, so every call waits.
_THROTTLES_BEFORE_PAUSE = 3


class Throttle:
    def __init__(self, concurrency: int, requests_per_minute: float | None) -> None:
        self._most = concurrency
        self._limit = float(concurrency)
        self._in_flight = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._turn = asyncio.Lock()
        self._next_start = self._lowered_at = 0.0
        self._throttles = 0

    @asynccontextmanager
    async def slot(self, *, urgent: bool = False) -> AsyncIterator[None]:
        """Hold one of the places for calls in flight. An `urgent` call skips the queue."""
        granted = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if urgent else self._queue.append)(granted)
        self._admit()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._in_flight -= 1
                self._admit()

    async def pace(self, stop: asyncio.Event | None = None) -> None:
        """Wait until the next request may start, or until `stop` is set."""
        stop = stop or asyncio.Event()
        async with self._turn:
            while (wait := self._next_start - time.monotonic()) > 0 and not stop.is_set():
                await sleep(wait, stop)
            if not stop.is_set():
                self._next_start = time.monotonic() + self._interval

    def replied(self) -> None:
        self._throttles = 0
        self._limit = min(self._most, self._limit + _RECOVERY_PER_REPLY)
        self._admit()

    def throttled(self, sent_at: float, wait: float) -> None:
        now = time.monotonic()
        # Count 429s from calls sent at the same time as one event.
        if sent_at >= self._lowered_at:
            self._limit = max(1.0, self._limit * _BACK_OFF)
            self._lowered_at = now
            self._throttles += 1
        if self._throttles >= _THROTTLES_BEFORE_PAUSE:
            self._next_start = max(self._next_start, now + wait)

    def _admit(self) -> None:
        while self._queue and self._in_flight < int(self._limit):
            granted = self._queue.popleft()
            if not granted.done():
                self._in_flight += 1
                granted.set_result(None)


async def sleep(seconds: float, stop: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await stop.wait()
