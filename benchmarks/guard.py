"""What `demur serve --guard` adds to an app's requests, and how many it checks in a second.

    python -m benchmarks.guard ragtruth-test.jsonl [--seconds 60] [--clients 100]

A scripted upstream takes 200 ms, and then gives each row's recorded answer. The check is by the
embedded verifier, except where a line names a stand-in: that is a server which answers at once,
so that the noise of a second's check does not hide the gateway's milliseconds.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.serving import Client, in_a_process, metrics, served, spread
from tests.support.judging import listed
from tests.support.upstream import Says, Upstream

MODEL_SECONDS, TOKEN_SECONDS = 0.2, 0.002
WAYS = [(api, stream) for api in ("chat", "responses") for stream in (False, True)]
EMBEDDED = ("--verifier", "embedded")
STAND_IN = ("--verifier", "openai:judge")


def verdicts(prompt):
    """All is supported, in the form that this commit asks for or that an older one does."""
    if older := listed(prompt, "Sentences of the answer"):
        each = [{"id": int(n), "sources": [1], "support": 100} for n in older]
        return json.dumps({"sentences": each})
    return "\n".join(f"{n} supported 100 D1" for n in listed(prompt, "Sentences of the reply"))


def upstream(rows):
    def script(body):
        messages = body.get("messages") or body["input"]
        if body["model"] == "judge":
            return verdicts(messages[-1]["content"])
        time.sleep(MODEL_SECONDS)
        row, paced = re.match(r"#(\d+)(, slowly)?", messages[1]["content"]).groups()
        return Says(rows[int(row)]["answer"], between=paced and partial(time.sleep, TOKEN_SECONDS))

    return Upstream(script)


async def ask(client, rows, number, api="chat", stream=False, paced=False):
    row = rows[number := number % len(rows)]
    sources = "\n".join(f"<source>{passage}</source>" for passage in row["context"])
    sent = [
        {"role": "system", "content": f"Answer from the sources.\n{sources}"},
        {"role": "user", "content": f"#{number}{', slowly' * paced}: {row['question']}"},
    ]
    path, field = ("chat/completions", "messages") if api == "chat" else ("responses", "input")
    body = {"model": "app", field: sent, "stream": stream}
    first_word = b'"delta":{"content"' if api == "chat" else b"output_text.delta"
    reply = await client.post(f"/v1/{path}", body, first_word)
    has_error = b'"error": {"' in reply.body
    return reply._replace(problem="an error event") if has_error and not reply.problem else reply


async def idle(port):
    while (await metrics(port))["demur_shadow_waiting"]:
        await asyncio.sleep(0.05)


async def side_by_side(ports, rows, numbers, way, *, paced=False):
    """Each request goes to the upstream and then through the guard, with nothing else in flight."""
    with closing(Client(ports[0])) as direct, closing(Client(ports[1])) as guarded:
        for number in numbers:
            pair = [await ask(client, rows, number, *way, paced) for client in (direct, guarded)]
            await idle(ports[1])
            yield rows[number], *pair


def own_rows(way, count):
    """No row is checked twice, which would be quicker. The first only opens the connections."""
    start = WAYS.index(way) * (count + 1)
    return range(start, start + count + 1)


async def beyond_the_verifier(ports, rows, count):
    """The stand-in verifier's call is timed on its own, with a prompt of the same sources."""
    with closing(Client(ports[0])) as verifier:
        for way in WAYS:
            results = []
            async for row, alone, guarded in side_by_side(ports, rows, own_rows(way, count), way):
                prompt = f'{row["context"]}\nSentences of the reply:\n1: "A"'
                body = {"model": "judge", "messages": [{"role": "user", "content": prompt}]}
                call = await verifier.post("/v1/chat/completions", body)
                results.append((guarded.seconds - alone.seconds - call.seconds, guarded.problem))
            print(f"  {way[0]}{', streamed' * way[1]}: {spread(results[1:])}", flush=True)


async def to_the_first_word(ports, rows, count):
    for way in (way for way in WAYS if way[1]):
        pairs = side_by_side(ports, rows, own_rows(way, count), way, paced=True)
        results = [(one.first - alone.first, one.problem) async for _, alone, one in pairs]
        print(f"  {way[0]}: {spread(results[1:])}", flush=True)


async def under_load(port, rows, clients, seconds):
    """Replies a second, and each one's seconds and problem."""
    numbers, results, started = itertools.count(), [], time.perf_counter()

    async def keep_asking(way):
        with closing(Client(port)) as client:
            while time.perf_counter() - started < seconds:
                reply = await ask(client, rows, next(numbers), *way)
                results.append((reply.seconds, reply.problem))

    await asyncio.gather(*(keep_asking(WAYS[n % len(WAYS)]) for n in range(clients)))
    return len(results) / (time.perf_counter() - started), results


async def load(port, rows, clients, seconds):
    (rate, results), figures = await under_load(port, rows, clients, seconds), await metrics(port)
    print(f"  {clients} at once: {len(results):,} replies, {rate:.2f} a second, {spread(results)};")
    print(f"    {figures['demur_shadow_dropped_total']:,.0f} dropped,", end=" ")
    print(f"{figures['process_resident_memory_bytes'] / 2**20:,.0f} MiB", flush=True)


async def measure(url, rows, options):
    guard = partial(served, "--guard", "--model", "openai:app", "--base-url", url, "--no-cache")
    direct, crowd = urlsplit(url).port, (options.clients, options.seconds)
    with guard(*STAND_IN) as port:
        print("Enforcing, with a stand-in. Added to a lone request, beyond the verifier's call:")
        await beyond_the_verifier((direct, port), rows, options.lone)
        await load(port, rows, *crowd)
    with guard("--shadow", *EMBEDDED) as port:
        print("Shadowing. Added to a lone stream's first word:")
        await to_the_first_word((direct, port), rows, options.lone)
        await load(port, rows, *crowd)
    with guard(*EMBEDDED) as port:
        print("Enforcing:")
        for clients in (1, 8, options.clients):
            await load(port, rows, clients, options.seconds)


def read_rows(path):
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    random.Random(0).shuffle(rows)
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", type=Path, help="JSON lines of question, context and answer")
    parser.add_argument("--seconds", type=float, default=60, help="for each run under load")
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--lone", type=int, default=50, help="requests sent one at a time")
    options = parser.parse_args()
    rows = read_rows(options.rows)
    with in_a_process(partial(upstream, rows)) as url:
        asyncio.run(measure(url, rows, options))
