"""An event loop on its own thread, so that the same model serves sync code, async code and a
notebook's running loop; and threads for the work that would hold a loop up."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from demur.errors import InputError

Value = TypeVar("Value")

_THREAD = "demur"
_SECONDS_TO_TIDY_UP = 1.0
_SECONDS_TO_CLOSE = 10.0
_CHARACTERS_IN_PLACE = 5_000
# Each character of a text takes about as long as this many bytes of JSON.
_BYTES_A_CHARACTER = 20
_callers_loop = ContextVar[asyncio.AbstractEventLoop | None]("callers_loop", default=None)


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(_report)
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


def _report(loop: asyncio.AbstractEventLoop, problem: dict[str, Any]) -> None:
    """A program may end without closing its `Demur`, and aiohttp would complain of that."""
    if not problem["message"].startswith(("Unclosed client session", "Unclosed connector")):
        loop.default_exception_handler(problem)


@cache
def _readers(_process: int) -> ThreadPoolExecutor:
    """Not the loop's own, which look up hosts and read the database."""
    return ThreadPoolExecutor(8, "demur-reader")


async def beside_the_loop(characters: int, work: Callable[[], Value]) -> Value:
    """For work on a text. Even there, one long call into C would hold up every other thread."""
    if characters <= _CHARACTERS_IN_PLACE:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_readers(os.getpid()), work)


async def json_beside_the_loop(size: int, work: Callable[[], Value]) -> Value:
    return await beside_the_loop(size // _BYTES_A_CHARACTER, work)


_starting = threading.Lock()


def submit(work: Coroutine[Any, Any, Value]) -> Future[Value]:
    with _starting:
        loop = _loop(os.getpid())  # a forked process has none of its parent's threads
    return asyncio.run_coroutine_threadsafe(work, loop)


def submit_closing(work: Coroutine[Any, Any, None]) -> Future[None]:
    """The program waits for it before it ends. Python aborts if a model is still being freed."""
    closing, unfinished = submit(work), _closings(os.getpid())
    unfinished.add(closing)
    closing.add_done_callback(unfinished.discard)
    return closing


@cache
def _closings(process: int) -> set[Future[None]]:
    unfinished: set[Future[None]] = set()

    @atexit.register
    def finish() -> None:
        if os.getpid() == process:
            wait(unfinished.copy(), _SECONDS_TO_CLOSE)
            # One more turn of the loop, in which it lets go of what they held.
            wait([submit(asyncio.sleep(0))], _SECONDS_TO_CLOSE)

    return unfinished


async def run_async(work: Coroutine[Any, Any, Value]) -> Value:
    async def for_caller(loop: asyncio.AbstractEventLoop) -> Value:
        _callers_loop.set(loop)
        return await work

    return await asyncio.wrap_future(submit(for_caller(asyncio.get_running_loop())))


async def on_callers_loop(work: Coroutine[Any, Any, Value]) -> Value:
    """The user's async code runs on the loop that awaits `run_async`, where its clients were made.

    Under `run` the caller's loop, if it has one, is blocked, so the code runs on ours.
    """
    if loop := _callers_loop.get():
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
    return await work


def run(work: Coroutine[Any, Any, Value]) -> Value:
    """Wait for `work`. Ctrl-C cancels it, and gives it a moment to close its files."""
    if threading.current_thread().name == _THREAD:
        work.close()
        raise InputError("inside an async model or signal, await ask_async; ask would never return")
    ended = threading.Event()

    async def watched() -> Value:
        _callers_loop.set(None)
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
