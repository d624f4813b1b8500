"""Our own limits on calls: how many at once, and how many a minute."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from demur.errors import ModelError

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
        self._sleepers: set[asyncio.Future[None]] = set()
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._turn = asyncio.Lock()
        self._next_start = self._lowered_at = 0.0
        self._throttles = 0
        # A call notes this count as it begins, and fails if it has risen since.
        self.stops = 0
        self._stop_message = ""

    @asynccontextmanager
    async def slot(self, stops: int, *, urgent: bool) -> AsyncIterator[None]:
        """Hold one of the places for calls in flight. An `urgent` call skips the queue."""
        granted = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if urgent else self._queue.append)(granted)
        self._admit()
        try:
            await granted
            self._raise_if_stopped(stops)
            yield
        finally:
            if not granted.cancelled():
                self._in_flight -= 1
                self._admit()

    async def pace(self, stops: int) -> None:
        """Wait until the next request may start."""
        async with self._turn:
            self._raise_if_stopped(stops)
            while (wait := self._next_start - time.monotonic()) > 0:
                await self.sleep(stops, wait)
            self._next_start = time.monotonic() + self._interval

    async def sleep(self, stops: int, seconds: float) -> None:
        self._raise_if_stopped(stops)
        woken = asyncio.get_running_loop().create_future()
        self._sleepers.add(woken)
        try:
            await asyncio.wait([woken], timeout=seconds)
        finally:
            self._sleepers.discard(woken)
        self._raise_if_stopped(stops)

    def stop(self, message: str) -> None:
        """Fail every call that is waiting now. Later calls start afresh."""
        self.stops += 1
        self._stop_message = message
        self._in_flight += sum(not granted.done() for granted in self._queue)
        for waiting in (*self._queue, *self._sleepers):
            if not waiting.done():
                waiting.set_result(None)
        self._queue.clear()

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

    def _raise_if_stopped(self, stops: int) -> None:
        if self.stops != stops:
            raise ModelError(self._stop_message)
