"""Gateways for tests: a real Uvicorn on a thread, or the real command in a process."""

import asyncio
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace

import httpx2
import openai

from demur.cli.rooms import rooms_for
from demur.core.question import QuestionKind
from demur.gate.gate import Gate
from demur.gate.policy import Binding, Evidence, Policy
from demur.gate.settings import Settings
from demur.gateway.access import Access
from demur.gateway.gates import ServedGates
from demur.gateway.server import opened
from demur.gateway.settings import ServerSettings
from tests.support.forking import popen
from tests.support.quiz import command, scripted

DEFAULTS = ServerSettings("127.0.0.1", 0, "", (), None, 1.0, None, (), 256)
SURE, UNSURE = "Which planet is red?", "Which planet is doubtful?"


def _claim(prompt):
    if "doubtful" in prompt and "its orbit" in prompt:
        return "FACT: Mars circles Jupiter.\nCONFIDENCE: 45"
    return "FACT: Mars looks red.\nCONFIDENCE: 95"


# Answers "Mars", unless the question holds the word "doubtful".
planets = scripted(claim=_claim, answer=lambda prompt: "B" if "B) " in prompt else "Answer: Mars")


@dataclass
class Gateway:
    url: str
    review_key: str | None
    # One of the two, by how it was started.
    service: object = None
    process: subprocess.Popen | None = None

    def __post_init__(self):
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=120, verify=False)
        self.openai = openai.OpenAI(
            base_url=f"{self.url}/v1", api_key="unused", max_retries=0, http_client=self.http
        )

    def chat(self, question, **more):
        messages = [{"role": "user", "content": question}]
        return self.openai.chat.completions.create(
            **{"model": "demur", "messages": messages} | more
        )

    def decide(self, question, **more):
        return self.http.post("/v1/decisions", json={"question": question, **more})

    def review(self, path, **body):
        headers = {"authorization": f"Bearer {self.review_key}"}
        method = "POST" if body else "GET"
        return self.http.request(method, f"/review/api/{path}", json=body or None, headers=headers)

    def waiting(self, pile):
        return self.review(pile).json()["entries"]


def flags_for(upstream, **more):
    return Settings(model="openai:quiz", base_url=upstream.url, cache=False, concurrency=64, **more)


def write_policy(path, upstream, threshold=0.9, bound=0.1):
    binding = Binding(plan=Gate(flags_for(upstream)).plan, kinds=[QuestionKind()])
    counts = {"questions": 500, "answered": 400, "wrong": 20}
    evidence = Evidence(measure="risk", bound=bound, confidence=0.9, graded_by="a test", **counts)
    promise = f"At most {bound:.0%} of the answers given are wrong."
    Policy(threshold=threshold, promise=promise, evidence=evidence, bound_to=binding).save(path)
    return str(path)


@contextmanager
def gateway_thread(flags, database, *, as_if_on="127.0.0.1", **options):
    """It always listens on loopback, and grants access as if it listened on `as_if_on`."""
    options = replace(DEFAULTS, database=str(database), **options)
    access, started = Access(as_if_on, options.allowed_hosts), Future()

    async def serve(listener):
        try:
            gates = ServedGates(flags, options.policies, options.guard)
            async with opened(gates, options, access, rooms_for(options)) as (service, server):
                started.set_result((server, service))
                await server.serve([listener])
        except Exception as error:
            started.set_exception(error)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=asyncio.run, args=[serve(listener)], daemon=True)
        thread.start()
        server, service = started.result()
        gateway = Gateway(url, access.one_off_key, service=service)
        try:
            yield gateway
        finally:
            gateway.http.close()
            server.should_exit = True
            thread.join()


@contextmanager
def gateway_processes(upstream, log, *arguments, count=1, forked=True):
    """Starts them all at once. Their standard error goes to the file `log`."""
    line = command("serve", "--port", 0, "--no-cache", *arguments, server=upstream)
    with log.open("a") as errors:
        processes = [
            popen(line, forked, stdout=subprocess.PIPE, stderr=errors, cwd=log.parent)
            for _ in range(count)
        ]
    try:
        gateways = []
        for process in processes:
            printed = process.stdout.readline() + process.stdout.readline()
            link = re.search(r"Review: (\S+)/review(?:#key=(\S+))?", printed)
            assert link, log.read_text()
            gateways.append(Gateway(*link.groups(), process=process))
        yield gateways
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
