"""Short ways to call a model from a test."""

import asyncio
from contextlib import aclosing
from itertools import chain, repeat

from demur.core.calls import Request
from demur.errors import DemurError
from demur.models.base import CallFailed, Connection
from demur.models.providers import open_model
from tests.support.server import Raw, StandIn

ASK = Request("Which planet is the red one?", 20)


def opened(url, model="openai:m", *, cache=None, budget=None, **settings):
    return aclosing(open_model(Connection(model, url, **settings), cache=cache, budget=budget))


async def outcome(model, request=ASK):
    """The reply, or the error that took its place."""
    try:
        return await model.complete(request)
    except (CallFailed, DemurError) as error:
        return error


def call(url, *requests, together=False, **settings):
    """The outcome of each request, on one model."""

    async def run():
        async with opened(url, **settings) as model:
            if together:
                return await asyncio.gather(*(outcome(model, one) for one in requests))
            return [await outcome(model, one) for one in requests]

    return asyncio.run(run())


def exchange(*replies, request=ASK, **settings):
    """One request's outcome from a server that gives `replies` in turn, and that server."""
    with StandIn(in_turn(*replies)) as server:
        return call(server.url, request, **settings)[0], server


def in_turn(*replies):
    """The last reply is repeated."""
    script = chain(replies, repeat(replies[-1]))
    return lambda prompt, body: next(script)


def error(status, message="", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def numbered(count):
    return [Request(f"question {number}", 20) for number in range(count)]
