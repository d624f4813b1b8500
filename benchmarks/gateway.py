"""The gateway's overhead, throughput and memory, against a stand-in that takes 200 ms a call.

    python -m benchmarks.gateway [--minutes 10] [--clients 100] [--database URL]

The stand-in, the real `demur serve` with its defaults, and the clients each have a process. Every
question is new and gets an answer, in four calls over three round trips. It needs Linux, where
`/metrics` gives the memory.
"""

import argparse
import asyncio
import itertools
import json
import time
from contextlib import closing

from benchmarks.serving import Client, in_a_process, metrics, served, spread
from tests.support.quiz import scripted
from tests.support.server import StandIn

CALL_SECONDS = 0.2
ROUND_TRIPS, CALLS = 3, 4
MEMORY_SAMPLES = 10
_numbers = itertools.count()


def stand_in():
    return StandIn(scripted(), CALL_SECONDS, record=False)


async def ask(client):
    """Seconds taken, and what went wrong if anything did."""
    messages = [{"role": "user", "content": f"Which planet is red? ({next(_numbers)})"}]
    reply = await client.post("/v1/chat/completions", {"model": "demur", "messages": messages})
    if reply.problem:
        return reply.seconds, reply.problem
    decision = json.loads(reply.body)["demur"]
    found = decision["answer"], decision["usage"]["calls"], decision["usage"]["cached_calls"]
    return reply.seconds, None if found == ("Mars", CALLS, 0) else "another reply than expected"


async def usage(port):
    """The gateway's resident MiB, and its processor seconds so far."""
    values = await metrics(port)
    return values["process_resident_memory_bytes"] / 2**20, values["process_cpu_seconds_total"]


async def measure(port, options):
    with closing(Client(port)) as client:
        first, *lone = [await ask(client) for _ in range(options.lone + 1)]
    print(f"The first request took {first[0] * 1000:.0f} ms; errors: {first[1] or 0}")
    print(f"{len(lone)} lone requests, beyond {ROUND_TRIPS} round trips:", end=" ")
    print(spread(lone, ROUND_TRIPS * CALL_SECONDS), flush=True)

    results, seconds = [], options.minutes * 60
    samples, started = [await usage(port)], time.perf_counter()

    async def keep_asking():
        with closing(Client(port)) as client:
            while time.perf_counter() - started < seconds:
                results.append(await ask(client))

    async def watch():
        for sample in range(1, MEMORY_SAMPLES + 1):
            await asyncio.sleep(started + seconds * sample / MEMORY_SAMPLES - time.perf_counter())
            samples.append(await usage(port))

    await asyncio.gather(watch(), *(keep_asking() for _ in range(options.clients)))
    rate = len(results) / (time.perf_counter() - started)
    print(
        f"{options.clients} clients, {options.minutes:g} min: {len(results):,} requests,", end=" "
    )
    print(f"{rate:.1f} a second, {spread(results)}")
    print(f"Resident MiB, every {seconds / MEMORY_SAMPLES:g} s:", *(f"{m:.0f}" for m, _ in samples))
    busy = samples[-1][1] - samples[0][1]
    print(f"The gateway used {busy / seconds:.0%} of a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--lone", type=int, default=50, help="requests sent one at a time")
    parser.add_argument("--database", default="demur.db", help="default: SQLite, in a new folder")
    options = parser.parse_args()
    flags = ["--model", "openai:quiz", "--cache", "replies.sqlite", "--database", options.database]
    with in_a_process(stand_in) as url, served(*flags, "--base-url", url) as port:
        asyncio.run(measure(port, options))
