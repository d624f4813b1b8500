"""An event loop on its own thread, so that the same model serves sync code, async code and a
notebook's running loop."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

Value = TypeVar("Value")

_SECONDS_TO_TIDY_UP = 1.0


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="demur", daemon=True).start()
    return loop


_starting = threading.Lock()


def submit(work: Coroutine[Any, Any, Value]) -> Future[Value]:
    with _starting:
        loop = _loop(os.getpid())  # a forked process has none of its parent's threads
    return asyncio.run_coroutine_threadsafe(work, loop)


def run(work: Coroutine[Any, Any, Value]) -> Value:
    """Wait for `work`. Ctrl-C cancels it, and gives it a moment to close its files."""
    ended = threading.Event()

    async def watched() -> Value:
        try:
            return await work
        finally:
            ended.set()

    future = submit(watched())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(_SECONDS_TO_TIDY_UP)
        raise
