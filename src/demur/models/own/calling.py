"""Calling the user's own code, so that it blocks no other question, and fails only its own."""

import asyncio
import contextvars
import inspect
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from demur.background import on_callers_loop
from demur.errors import setting
from demur.keys import without_keys
from demur.models.base import CallFailed

_LONGEST_QUOTE = 300
_LIKE_A_KEY = re.compile(
    r"(?i)\bsk-[\w*-]{8,}|(?<=bearer )\S+|(?<=://)[^/\s]+(?=@)|(?:(?<=key=)|(?<=token=))[^\s&]+"
)


async def call(function: Callable[[Any], Any], argument: object, who: str, seconds: float) -> Any:
    """The result of a plain or async function. Whatever it raises becomes `CallFailed`."""
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            if inspect.iscoroutinefunction(function):
                result = function(argument)
            else:
                result = await asyncio.wrap_future(_on_a_thread(function, argument, who))
            if inspect.isawaitable(result):
                return await on_callers_loop(_without_exit(result, who))
            return result
    except CallFailed:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        if limit.expired():
            late = f"{who} gave no reply within {seconds:g} s; raise {setting('timeout')}"
            raise CallFailed(late) from None
        raise CallFailed(f"{who} {describe(error)}") from error


async def _without_exit(result: Awaitable[Any], who: str) -> Any:
    """asyncio would stop the whole event loop on `SystemExit`."""
    try:
        return await result
    except SystemExit as error:
        raise CallFailed(f"{who} {describe(error)}") from None


def _on_a_thread(function: Callable[[Any], Any], argument: object, who: str) -> Future[Any]:
    """A thread for each call: one that never returns must not fill a pool, or hold up the exit."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(argument))
        except BaseException as error:
            future.set_exception(CallFailed(f"{who} {describe(error)}"))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return future


def describe(error: BaseException) -> str:
    """A decision's reason is stored, so anything in the error that looks like a key is hidden."""
    text = without_keys(str(error))
    text = _LIKE_A_KEY.sub("[hidden]", " ".join(text[: 10 * _LONGEST_QUOTE].split()))
    text = "".join(filter(str.isprintable, text))[:_LONGEST_QUOTE]
    return f"raised {type(error).__name__}" + (f": {text}" if text else "")
