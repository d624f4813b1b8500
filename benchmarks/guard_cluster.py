"""Guards that share one PostgreSQL: python -m benchmarks.guard_cluster ragtruth-test.jsonl

All run on this machine, with the stand-ins of `guard.py`. So the rate is that of its cores, and
the processor time for each reply tells what more machines would hold.
"""

import asyncio
import sys
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import psycopg

from benchmarks.guard import STAND_IN, read_rows, under_load, upstream
from benchmarks.serving import in_a_process, served, spread
from tests.support.postgres import postgres_server

CLIENTS, SECONDS = 100, 15


def seconds_used():
    """By the guards, and by the database."""
    guards = database = 0.0
    for one in psutil.Process().children(recursive=True):
        # A connection's process may end meanwhile. Its parent's times then include its own.
        with suppress(psutil.NoSuchProcess):
            seconds = sum(one.cpu_times()[:4])
            guards += seconds * ("--guard" in one.cmdline())
            database += seconds * (one.name() == "postgres")
    return guards, database


def stored(database):
    with psycopg.connect(database) as connection:
        return connection.execute("SELECT count(*) FROM demur_decisions").fetchone()[0]


async def load(ports, rows, seconds):
    rates, results = zip(
        *await asyncio.gather(
            *(under_load(port, rows, CLIENTS // len(ports), seconds) for port in ports)
        ),
        strict=True,
    )
    return sum(rates), [one for some in results for one in some]


def measure(name, ports, rows, database):
    before, stored_before = seconds_used(), stored(database)
    rate, results = asyncio.run(load(ports, rows, SECONDS))
    pairs = zip(seconds_used(), before, strict=True)
    guards, server = (1000 * (now - then) / len(results) for now, then in pairs)
    print(f"{name}: {rate:.0f} a second, {spread(results)}")
    print(f"  {len(results):,} replies, {stored(database) - stored_before:,} stored;", end=" ")
    print(f"each takes {guards:.1f} ms in a guard and {server:.2f} ms in PostgreSQL", flush=True)


def with_new_sources(rows):
    """No passage comes twice in a run, so no guard has read it before."""
    return [
        row | {"context": [f"{passage} ({copy}.{place})" for passage in row["context"]]}
        for copy in range(5000 // len(rows) + 1)
        for place, row in enumerate(rows)
    ]


def main(path):
    rows = read_rows(path)
    fresh = with_new_sources(rows)
    with (
        in_a_process(partial(upstream, fresh)) as url,
        postgres_server() as database,
        ExitStack() as replicas,
    ):
        flags = ("--guard", "--model", "openai:app", "--base-url", url, "--no-cache", *STAND_IN)
        ports = [replicas.enter_context(served(*flags, "--database", database)) for _ in range(2)]
        asyncio.run(load(ports, rows, 2))
        measure("One replica", ports[:1], rows, database)
        measure("One replica, every source new", ports[:1], fresh, database)
        measure("Two replicas", ports, rows, database)


if __name__ == "__main__":
    main(*sys.argv[1:])
