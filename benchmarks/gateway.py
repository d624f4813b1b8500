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
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.support.quiz import command, scripted
from tests.support.server import StandIn

CALL_SECONDS = 0.2
ROUND_TRIPS, CALLS = 3, 4
MEMORY_SAMPLES = 10
_numbers = itertools.count()


def stand_in(pipe):
    with StandIn(scripted(), CALL_SECONDS, record=False) as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def gateway(database):
    """Yields its port."""
    pipe, far_end = multiprocessing.Pipe()
    upstream = multiprocessing.Process(target=stand_in, args=[far_end], daemon=True)
    upstream.start()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        arguments = ["--port", 0, "--cache", "replies.sqlite", "--database", database]
        line = command("serve", *arguments, server=SimpleNamespace(url=pipe.recv()))
        keyless = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
        with subprocess.Popen(
            line, cwd=folder, env=keyless, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            try:
                if not (address := re.search(r":(\d+)/v1", process.stdout.readline())):
                    raise SystemExit(Path(log.name).read_text())
                yield int(address[1])
            finally:
                process.terminate()


class Client:
    """Bare HTTP on one connection, which leaves the processor to what is being measured."""

    def __init__(self, port):
        self.port, self.streams = port, None

    async def send(self, request, body=b""):
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        head = f"{request} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
        writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"content-length: (\d+)", head)[1])
        return int(head.split()[1]), await reader.readexactly(length)

    async def ask(self):
        """Seconds taken, and what went wrong if anything did."""
        messages = [{"role": "user", "content": f"Which planet is red? ({next(_numbers)})"}]
        body = json.dumps({"model": "demur", "messages": messages}).encode()
        started = time.perf_counter()
        try:
            async with asyncio.timeout(60):
                status, reply = await self.send("POST /v1/chat/completions", body)
        except (OSError, EOFError) as error:
            self.close()
            return time.perf_counter() - started, type(error).__name__
        seconds = time.perf_counter() - started
        if status != 200:
            return seconds, f"HTTP {status}"
        decision = json.loads(reply)["demur"]
        found = decision["answer"], decision["usage"]["calls"], decision["usage"]["cached_calls"]
        return seconds, None if found == ("Mars", CALLS, 0) else "another reply than expected"

    def close(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None


async def usage(port):
    """The gateway's resident MiB, and its processor seconds so far."""
    with closing(Client(port)) as client:
        _, text = await client.send("GET /metrics")
    values = dict(re.findall(r"^process_(\w+) (\S+)", text.decode(), re.M))
    return float(values["resident_memory_bytes"]) / 2**20, float(values["cpu_seconds_total"])


def spread(results, less=0.0):
    p50, p99, most = 1000 * (np.percentile([s for s, _ in results], [50, 99, 100]) - less)
    errors = Counter(problem for _, problem in results if problem)
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms; errors: {dict(errors) or 0}"


async def measure(port, options):
    with closing(Client(port)) as client:
        first, *lone = [await client.ask() for _ in range(options.lone + 1)]
    print(f"The first request took {first[0] * 1000:.0f} ms; errors: {first[1] or 0}")
    print(f"{len(lone)} lone requests, beyond {ROUND_TRIPS} round trips:", end=" ")
    print(spread(lone, ROUND_TRIPS * CALL_SECONDS), flush=True)

    results, seconds = [], options.minutes * 60
    samples, started = [await usage(port)], time.perf_counter()

    async def keep_asking():
        with closing(Client(port)) as client:
            while time.perf_counter() - started < seconds:
                results.append(await client.ask())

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
    with gateway(options.database) as port:
        asyncio.run(measure(port, options))
