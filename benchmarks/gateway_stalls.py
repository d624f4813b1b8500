"""How long one large request takes, and how long it holds up the others.

    python -m benchmarks.gateway_stalls [--source OTHER/src] [--patience 120] [WORD ...]

Each case goes to a new `demur serve`, whose models are a stand-in that replies at once. Meanwhile
another client sends small requests of the same kind, one after another, and the longest wait among
them is printed. `--source` serves another checkout's code. Words choose the cases that have them
all in their names. It needs Linux, for the peak memory.
"""

import argparse
import asyncio
import json
import os
import random
import re
import resource
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.serving import Client, in_a_process
from tests.support.quiz import command, scripted
from tests.support.server import StandIn

FACT, ASKED = "Mars looks red.", "Which planet is red?"
CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
CHECKS, DECISIONS = "/v1/checks", "/v1/decisions"
SERVERS = {
    "gateway": (),
    "grounded": ("--variant", "grounded"),
    "guard": ("--guard",),
    "shadow": ("--guard", "--shadow"),
}
# Within each limit, with room for the rest of the request.
CONTEXT, QUESTION, ANSWER, BODY = 1_990_000, 99_000, 49_000, 4_100_000
_MEMORY_CAP = 6 * 2**30
_claims = scripted(claim=f"FACT: {FACT}\nQUOTE: {FACT}\nCONFIDENCE: 95")


def respond(prompt, body):
    if '"relevance"' in prompt:
        return '{"relevance": 100}'
    if sentences := prompt.partition("\nSentences of the reply:\n")[2].partition("\n\n")[0]:
        ids = range(1, sentences.count("\n") + 2)
        return "\n".join(f"{n} supported 100 D1" for n in ids)
    return FACT if prompt.endswith(ASKED) else _claims(prompt, body)


def stand_in():
    return StandIn(respond, record=False)


def _sentences(size, words, gap, end):
    chance, made, length = random.Random(0), [], 0
    while length < size:
        made.append(gap.join(chance.choices(words, k=chance.randint(8, 20))).capitalize() + end)
        length += len(made[-1])
    return "".join(made)[:size]


def prose(size):
    words = [f"{a}{b}{c}" for a in "bdfglmprst" for b in ("a", "ee", "oo") for c in "dklmnpt"]
    return _sentences(size, [*words, *["the", "of", "is", "40 days"] * 20], " ", ". ")


def chinese(size):
    return _sentences(size, [chr(0x4E00 + n) for n in range(3000)], "", "。")


def repeated(piece):
    return lambda size: piece * (size // len(piece))


def under(opening, piece):
    """Half of it is one line, which every later line leans on."""
    return lambda size: opening.format("long name " * (size // 20)) + repeated(piece)(size // 2)


TEXTS = {
    "prose": prose,
    "Chinese": chinese,
    "U+FDFA": repeated("\ufdfa"),
    "stacked accents": repeated("\u0315\u0301"),
    "one word": repeated("a"),
    "numbers": repeated("12 "),
    "tiny sentences": repeated("Go. "),
    "tiny lines": repeated("a\n"),
    "a long header": under("{}|b\n", "a|b\n"),
    "a long heading": under("# {}\n", "- a\n"),
}


def within_the_body(make, characters):
    text = make(characters)
    return text[: len(text) * BODY // max(len(_json(text)), BODY)]


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def check(**fields):
    return CHECKS, {"question": ASKED, "answer": FACT, "passages": [FACT]} | fields


def ask(**fields):
    return DECISIONS, {"question": ASKED, "passages": [FACT]} | fields


def chat(*earlier, role="user", path=CHAT, **fields):
    turns = [*({"role": role, "content": text} for text in earlier)]
    turns += [{"role": "user", "content": ASKED}]
    return path, {"model": "demur", "messages" if path == CHAT else "input": turns} | fields


def cases():
    """Each has a name, its server, and a function that makes its path and body."""
    for name, make in TEXTS.items():

        def text(size=CONTEXT, make=make):
            return within_the_body(make, size)

        yield f"passage of {name}", "gateway", lambda t=text: check(passages=[FACT, t()])
        yield f"cited, passage of {name}", "gateway", lambda t=text: ask(passages=[FACT, t()])
        yield f"passage of {name}", "grounded", lambda t=text: ask(passages=[FACT, t()])
        yield f"history of {name}", "grounded", lambda t=text: chat(t(), passages=[FACT])
        yield f"answer of {name}", "gateway", lambda t=text: check(answer=t(ANSWER))
        yield (
            f"question of {name}, long answer",
            "gateway",
            lambda t=text: check(question=t(QUESTION), answer=prose(ANSWER)),
        )
        yield f"choices of {name}", "gateway", lambda t=text: ask(options=[t(QUESTION), "Mars"])
        yield f"system message of {name}", "guard", lambda t=text: chat(FACT + t(), role="system")
    yield "a million passages", "gateway", lambda: check(passages=["a"] * 10**6)
    yield "chat, a million passages", "gateway", lambda: chat(passages=["a"] * 10**6)
    yield "a million choices", "gateway", lambda: ask(options=["a"] * 10**6)
    yield "10,000 passages", "gateway", lambda: check(passages=[prose(190)] * 10_000)
    yield "9,000 turns", "gateway", lambda: chat(*[prose(200)] * 9000, path=RESPONSES)
    yield "all at once", "gateway", lambda: check(passages=[prose(CONTEXT)], answer=prose(ANSWER))
    for server in ("guard", "shadow"):
        yield "prose in tags", server, lambda: chat(f"<doc>{prose(CONTEXT)}</doc>", role="system")
        yield "30 MB of text", server, lambda: chat(prose(10**6) * 30, role="system")
        yield "a 30 MB picture", server, lambda: chat([{"image_url": {"url": "A" * 30 * 10**6}}])
        yield "ten million lists", server, lambda: chat(metadata=[[]] * 10**7)
        yield "a long tool result", server, lambda: chat(str([*range(250_000)]), role="tool")


@contextmanager
def gateway(server, upstream, source):
    """Yields its port and its process id."""
    models = "--model", "openai:quiz", "--verifier", "openai:quiz", "--base-url", upstream
    line = command("serve", "--port", 0, "--no-cache", *models, *SERVERS[server])
    env = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    env |= {"PYTHONPATH": str(source.resolve())}
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "log").open("w") as log,
        subprocess.Popen(line, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
            if not (address := re.search(rb":(\d+)/v1", process.stdout.readline())):
                raise SystemExit(Path(log.name).read_text())
            yield int(address[1]), process.pid
        finally:
            process.kill()


async def _send_and_settle(client, path, content):
    """In shadow mode the work goes on after the reply."""
    reply = await client.send(f"POST {path}", content)
    while re.search(rb"(?m)^demur_shadow_waiting [1-9]", (await client.send("GET /metrics")).body):
        await asyncio.sleep(0.1)
    return reply


async def measure(port, server, path, body, patience):
    """The large request's reply, or None if patience ran out; and the small ones' longest wait."""
    small = check() if path == CHECKS else chat(passages=[FACT])
    content, longest, clock = _json(body), 0.0, asyncio.get_running_loop().time
    with closing(Client(port)) as one, closing(Client(port)) as other:
        if problem := (await other.post(*small)).problem:
            raise SystemExit(f"a small request to the {server} failed: {problem}")
        large, end = asyncio.create_task(_send_and_settle(one, path, content)), clock() + patience
        while not large.done() and clock() < end:
            started = clock()
            await asyncio.wait([asyncio.create_task(other.post(*small))], timeout=end - started)
            longest = max(longest, clock() - started)
            await asyncio.sleep(0.05)
        return large.result() if large.done() else None, longest


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    parser.add_argument("--source", type=Path, default=Path(__file__).parents[1] / "src")
    parser.add_argument("--patience", type=float, default=120, help="seconds for each case")
    options = parser.parse_args()
    print("| Case | Status | Its own time | Longest wait of others | Peak memory |")
    print("|---|---|---|---|---|")
    with in_a_process(stand_in) as upstream:
        for name, server, make in cases():
            if not all(word in f"{server}: {name}" for word in options.words):
                continue
            with gateway(server, upstream, options.source) as (port, pid):
                reply, longest = asyncio.run(measure(port, server, *make(), options.patience))
                peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            status = (reply.problem or "HTTP 200") if reply else "unfinished"
            own = f"{reply.seconds:.2f} s" if reply else f"over {options.patience:g} s"
            memory = f"{int(peak[1]) / 1024:.0f} MiB" if peak else "it died"
            print(
                f"| {server}: {name} | {status} | {own} | {longest:.2f} s | {memory} |", flush=True
            )


if __name__ == "__main__":
    main()
