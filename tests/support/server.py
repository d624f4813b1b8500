"""A real OpenAI-compatible server on loopback whose replies a test or a benchmark scripts."""

import asyncio
import inspect
import json
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class Completion:
    """A chat completion. `tokens` are (text, logprob, {likely text: logprob}), sent on request."""

    text: str | None
    tokens: list = field(default_factory=list)
    model: str | None = None
    finish_reason: str = "stop"
    # By default, tokens are counted as words.
    usage: dict | None = None
    # Further fields of the message, such as `reasoning_content` or `refusal`.
    message: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Any HTTP response. A body that is neither text nor bytes is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class HangUp:
    """Closes the connection without a response."""


class StandIn:
    """`with StandIn(respond) as server:` serves at `server.url`.

    `respond(prompt, body)` returns a str, `Completion`, `Raw` or `HangUp`. It runs on the server's
    one thread, so to hold a reply back make it `async`. What it raises is raised again on exit.
    """

    def __init__(self, respond, delay=0.0, *, port=0, record=True):
        self.respond, self.delay, self.port, self.record = respond, delay, port, record
        self.prompts, self.bodies, self.headers, self.paths = [], [], [], []
        self.count = self.in_flight = self.peak_in_flight = self.disconnects = 0
        self._clients = set()
        self._errors = []

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._errors and kind is None:
            raise self._errors[0]

    def _run(self, listener):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener):
        server = await self._loop.create_server(lambda: _Client(self), sock=listener, backlog=4096)
        await self._stop.wait()
        server.close()
        for client in list(self._clients):
            client.answering = None
            client.transport.abort()
        await asyncio.sleep(0)

    async def _answer(self, path, headers, content):
        if not content:
            return Raw(404, {"error": {"message": f"nothing at {path}"}})
        body = json.loads(content)
        prompt = body["messages"][-1]["content"]
        self.count += 1
        if self.record:
            self.prompts.append(prompt)
            self.bodies.append(body)
            self.headers.append(headers)
            self.paths.append(path)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            if self.delay:
                await asyncio.sleep(self.delay)
            reply = self.respond(prompt, body)
            if inspect.isawaitable(reply):
                reply = await reply
        finally:
            self.in_flight -= 1
        if isinstance(reply, Raw | HangUp):
            return reply
        completion = reply if isinstance(reply, Completion) else Completion(reply)
        return Raw(200, _chat_completion(completion, prompt, body))


class _Client(asyncio.Protocol):
    def __init__(self, server):
        self.server = server
        self.received = bytearray()
        self.answering = None

    def connection_made(self, transport):
        self.transport = transport
        self.server._clients.add(self)

    def connection_lost(self, _):
        self.server._clients.discard(self)
        if self.answering:
            self.server.disconnects += 1
            self.answering.cancel()

    def data_received(self, data):
        self.received += data
        end = self.received.find(b"\r\n\r\n")
        if end < 0:
            return
        start, *lines = self.received[:end].decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, value in (x.split(":", 1) for x in lines)}
        if len(self.received) < end + 4 + int(headers.get("content-length", 0)):
            return
        content, self.received = self.received[end + 4 :], bytearray()
        self.answering = asyncio.create_task(self.answer(start.split()[1], headers, content))

    async def answer(self, path, headers, content):
        try:
            reply = await self.server._answer(path, headers, content)
        except Exception as error:
            self.server._errors.append(error)
            reply = Raw(400, {"error": {"message": f"the stand-in raised {error!r}"}})
        self.answering = None
        if isinstance(reply, HangUp):
            self.transport.abort()
        else:
            self.transport.write(_response(reply))


def _response(reply):
    body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
    content = body.encode() if isinstance(body, str) else body
    headers = {"content-type": "application/json", "content-length": len(content)}
    headers.update((name.lower(), value) for name, value in reply.headers.items())
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} Stand-in\r\n{lines}\r\n".encode() + content


def _chat_completion(completion, prompt, body):
    read, written = len(prompt.split()), len((completion.text or "").split())
    counted = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    tokens = [_token(*token) for token in completion.tokens] if body.get("logprobs") else []
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": completion.text, **completion.message},
        "logprobs": {"content": tokens} if tokens else None,
        "finish_reason": completion.finish_reason,
    }
    return {
        "id": "chatcmpl-stand-in",
        "object": "chat.completion",
        "created": 0,
        "model": completion.model or body.get("model"),
        "choices": [choice],
        "usage": counted if completion.usage is None else completion.usage,
    }


def _token(text, logprob, top=None):
    likely = [{"token": other, "logprob": value} for other, value in (top or {}).items()]
    return {"token": text, "logprob": logprob, "top_logprobs": likely}
