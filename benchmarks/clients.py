"""The processor time and wall time of a call through aiohttp and through httpx2.

    python -m benchmarks.clients

The server is a stand-in in another process. httpx2 gets a client for each call in flight, since
one pool scans all its connections at each call, which is far slower.
"""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from itertools import product

import aiohttp
import httpx2

from benchmarks.serving import in_a_process
from tests.support.server import StandIn

DELAY = 0.5
ROUNDS = 10
BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": "word " * 400}]})
TLS = httpx2.create_ssl_context()


@asynccontextmanager
async def by_aiohttp(url):
    async with aiohttp.ClientSession() as session:

        async def call():
            async with session.post(url, data=BODY) as response:
                await response.read()

        yield call


@asynccontextmanager
async def by_httpx2(url):
    async with httpx2.AsyncClient(verify=TLS, trust_env=False) as client:
        yield lambda: client.post(url, content=BODY)


async def measure(client, url, at_once):
    async def caller():
        async with client(url) as call:
            for _ in range(ROUNDS):
                await call()

    started, used = time.perf_counter(), time.process_time()
    await asyncio.gather(*(caller() for _ in range(at_once)))
    return time.perf_counter() - started, (time.process_time() - used) / (ROUNDS * at_once)


if __name__ == "__main__":
    with in_a_process(lambda: StandIn(lambda *_: "Answer: Mars", DELAY, record=False)) as url:
        for client in (by_aiohttp, by_httpx2):
            asyncio.run(measure(client, url, 1))  # imports what a first call needs
        for at_once, client in product((8, 64, 256), (by_aiohttp, by_httpx2)):
            wall, each = asyncio.run(measure(client, url, at_once))
            name = client.__name__.removeprefix("by_")
            print(f"{at_once:3} at once, {name:7}: {wall:.2f} s, {each * 1000:.2f} ms a call")
