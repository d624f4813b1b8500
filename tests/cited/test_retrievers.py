"""The user's own search, as a function and at an address."""

import json
import runpy
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from demur import Named, Passage, Question, calibrate
from tests.support.citing import librarian, scripted
from tests.support.judging import write_rows

REFUNDS = "How long do refunds take?"
FOUND = {
    "text": "Refunds take five days.",
    "source": "terms.pdf",
    "page": 3,
    "url": "https://a.test/",
}
EXAMPLE = Path(__file__).parents[2] / "examples/retriever.py"


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/search"
        server.shutdown()


def replying(body, status=200, delay=0, seen=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if seen is not None:
                seen.append((asked, self.headers["Authorization"]))
            time.sleep(delay)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    return serving(Handler)


def ask(retriever, question=REFUNDS, **settings):
    with scripted(retriever=retriever, **settings) as gate:
        return gate.ask(question)


def test_an_address_gets_the_question_its_turns_and_the_key(monkeypatch):
    monkeypatch.setenv("DEMUR_RETRIEVER_KEY", "made-up")
    seen = []
    with replying({"passages": [FOUND | {"score": "high"}, "b", "c"]}, seen=seen) as url:
        decision = ask(url, Question(REFUNDS, history=[("user", "Hi")]), top_k=2)
    history = [{"role": "user", "content": "Hi"}]
    assert seen == [({"question": REFUNDS, "history": history, "limit": 2}, "Bearer made-up")]
    citation = decision.sentences[0].citations[0]
    assert citation.model_dump(include=set(FOUND)) == FOUND
    assert len(decision.passages) == 2


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"body": [FOUND], "status": 500}, "status 500"),
        ({"body": b"", "status": 302}, "status 302"),
        ({"body": b"<html>"}, "plain JSON"),
        ({"body": b"[" * 100_000}, "plain JSON"),
        ({"body": {"error": "down"}}, "something else than passages"),
        ({"body": None}, "something else than passages"),
        ({"body": [{"title": "x"}]}, '"text"'),
        ({"body": [FOUND | {"page": "iv"}]}, "page"),
        ({"body": ["\ud800"]}, "not text"),
        ({"body": ["x" * 1_100_000]}, "1,000,000 characters"),
        ({"body": b" " * 10_100_000}, "10 MB"),
        ({"body": [FOUND], "delay": 1.5}, "no reply within"),
    ],
)
def test_a_failed_search_is_failed_and_shows_no_key(reply, cause):
    with replying(**reply) as url:
        with_keys = url.replace("//", "//me:hunter2@") + "?key=hunter2"
        decision = ask(with_keys, timeout=0.5 if "delay" in reply else 60)
    assert (decision.outcome, decision.cause) == ("failed", None)
    assert cause in decision.reason
    assert "hunter2" not in decision.model_dump_json()


def test_an_empty_search_abstains_and_a_server_that_is_gone_fails():
    with replying({"passages": [" "]}) as url:
        assert ask(url).cause == "no_passages"
    assert "cannot be reached" in ask(url).reason


def test_a_policy_certifies_nothing_with_a_search_at_another_address(tmp_path):
    model = Named("librarian", librarian)
    rows = [{"question": f"{REFUNDS} ({n})", "gold": "five days"} for n in range(30)]
    body = {"passages": [FOUND]}
    with replying(body) as measured, replying(body) as other:
        with scripted(model, retriever=measured, style="short") as gate:
            run = gate.evaluate(write_rows(tmp_path / "q.jsonl", rows), tmp_path / "run").run
        policy = calibrate(run, max_risk=0.2)
        same, moved = (
            scripted(model, policy=policy, retriever=url).ask(REFUNDS) for url in (measured, other)
        )
    assert (same.certified, moved.outcome, moved.certified) == (True, "answered", False)
    assert "the retriever is at another address" in moved.notes[-1]


def test_a_function_may_be_plain_or_async_and_may_take_the_turns():
    async def engine(question, history, limit):
        return [Passage(FOUND["text"], source=f"{history[0]['content']} {limit}")]

    assert ask(lambda question: [FOUND["text"]]).answer == FOUND["text"]
    assert ask(engine, Question(REFUNDS, history=[("user", "Hi")])).passages[0].source == "Hi 5"
    assert ask(lambda question: iter([FOUND])).answer == FOUND["text"]
    assert ask(lambda question: []).outcome == "abstained"
    assert ask(lambda question: 1 / 0).outcome == "failed"
    assert ask(lambda question: FOUND["text"]).outcome == "failed"


def test_a_search_is_never_cached():
    found = [FOUND]
    with scripted(retriever=lambda question: list(found), cache=True) as gate:
        assert gate.ask(REFUNDS).outcome == "answered"
        found.clear()
        assert gate.ask(REFUNDS).outcome == "abstained"


def test_the_example_runs():
    with serving(runpy.run_path(str(EXAMPLE))["Search"]) as url:
        decision = ask(url)
    assert decision.sentences[0].citations[0].source == "terms.pdf"
