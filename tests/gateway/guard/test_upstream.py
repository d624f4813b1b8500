"""What goes to the app's model service, and what comes back when it fails."""

import json
import threading

import openai
import pytest

from tests.gateway.guard.app import MODEL, SUPPORTED, decision_of, guarding, messages, post
from tests.models.swollen import gzipped_reply, many_values, packed_twice
from tests.support.programs import free_port
from tests.support.upstream import Raw, Upstream

KEY = "sk-operator-0123456789"
MODES = pytest.mark.parametrize("shadow", [False, True])


@MODES
def test_a_request_names_only_an_allowed_model_and_never_the_address(guard, upstream, shadow):
    gateway = guard(shadow=shadow, allowed_models=("openai:org/small",))
    assert [one.id for one in gateway.openai.models.list()] == [MODEL, "org/small"]
    assert gateway.openai.models.retrieve("org/small").id == "org/small"
    for refused in [{"model": "gpt-5"}, {"model": [MODEL]}, {"models": [MODEL, "gpt-5"]}]:
        response = post(gateway, "chat", **refused)
        assert response.status_code == 404 and "--allow-model" in response.text
    twice = f'{{"model": "gpt-5", "model": "demur", "messages": {json.dumps(messages())}}}'
    assert gateway.http.post("/v1/chat/completions", content=twice).status_code == 200
    with Upstream(lambda body: SUPPORTED) as other:
        post(gateway, "responses", model="org/small", base_url=other.url, api_base=other.url)
        assert other.requests == []
    assert [one.body for one in upstream.requests] == [
        {"model": MODEL, "messages": messages()},
        {"model": "org/small", "input": messages()},
    ]


@MODES
@pytest.mark.parametrize("stream", [False, True])
def test_upstream_errors_keep_their_meaning(guard, upstream, shadow, stream):
    gateway = guard(shadow=shadow)
    for status, kind in [
        (400, openai.BadRequestError),
        (401, openai.AuthenticationError),
        (429, openai.RateLimitError),
        (503, openai.InternalServerError),
    ]:
        error = {"message": "Größe", "code": f"code-{status}"}
        content = json.dumps({"error": error}, ensure_ascii=False).encode()
        raw = Raw(status, content, {"retry-after": "7", "set-cookie": "a=b"})
        upstream.script = lambda body, raw=raw: raw
        with pytest.raises(kind) as raised:
            gateway.openai.chat.completions.create(model=MODEL, messages=messages(), stream=stream)
        response = raised.value.response
        assert (response.status_code, raised.value.body) == (status, error)
        assert (response.headers["retry-after"], response.headers.get("set-cookie")) == ("7", None)
        assert decision_of(gateway, response)["outcome"] == "failed"
    assert len(upstream.requests) == 4 and gateway.waiting("queue") == []


def test_an_error_inside_a_stream_arrives_without_the_words_before_it(guard, upstream):
    said = {"choices": [{"delta": {"content": SUPPORTED}}]}
    error = {"message": "Slow down", "code": 429}
    events = [f"data: {json.dumps(one)}\n\n".encode() for one in (said, {"error": error})]
    upstream.script = lambda body: Raw(200, events)
    response = post(guard(), "chat", stream=True)
    assert (response.status_code, response.json()) == (429, {"error": error})


@MODES
def test_an_upstream_that_is_down_silent_or_moved_is_an_error(guard, upstream, tmp_path, shadow):
    nowhere = f"http://127.0.0.1:{free_port()}/v1"
    with guarding(nowhere, tmp_path / "other.db", shadow=shadow) as gateway:
        response = post(gateway, "chat")
        assert response.status_code == 502 and "cannot be reached" in response.text
        assert "x-should-retry" not in response.headers
        assert decision_of(gateway, response)["outcome"] == "failed"
    with Upstream(lambda body: SUPPORTED) as other:
        upstream.script = lambda body: Raw(307, headers={"location": f"{other.url}/responses"})
        assert (post(guard(shadow=shadow), "responses").status_code, other.requests) == (502, [])
    may_answer = threading.Event()
    upstream.script = lambda body: may_answer.wait(60) and SUPPORTED
    assert post(guard(shadow=shadow, settings={"timeout": 0.1}), "chat").status_code == 504
    may_answer.set()


@MODES
@pytest.mark.parametrize(
    ("status", "swollen", "limit"),
    [
        (500, gzipped_reply, "limit of 64 MB"),
        (200, lambda: packed_twice(b"{}"), "compressed more than once"),
    ],
)
def test_a_reply_that_grows_as_it_is_unpacked_is_refused(
    guard, upstream, shadow, status, swollen, limit
):
    reply, gateway = swollen(), guard(shadow=shadow)
    upstream.script = lambda body: Raw(status, reply.body, reply.headers)
    response = post(gateway, "chat")
    assert (response.status_code, limit in response.text) == (502, True)
    assert decision_of(gateway, response)["outcome"] == "failed"


@MODES
def test_a_reply_that_would_grow_as_it_is_parsed_is_not_read(guard, upstream, shadow):
    reply, gateway = many_values(2 * 10**6), guard(shadow=shadow)
    upstream.script = lambda body: Raw(200, reply.body, reply.headers)
    response = post(gateway, "chat")
    assert response.status_code == (200 if shadow else 502)
    assert "limit of 3,000,000 JSON values" in decision_of(gateway, response)["reason"]


def test_which_key_goes_upstream(guard, upstream, monkeypatch):
    def sent_with(key):
        gateway = guard()
        gateway.http.headers["authorization"] = f"Bearer {key}"
        assert post(gateway, "chat").status_code == 200
        return upstream.requests[-1].headers.get("authorization")

    assert sent_with("the-apps") == "Bearer the-apps"
    monkeypatch.setenv("DEMUR_API_KEY", "for-demur")
    assert sent_with("for-demur") is None
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert sent_with("for-demur") == f"Bearer {KEY}"


@MODES
def test_a_key_that_the_upstream_quotes_goes_no_further(
    guard, upstream, monkeypatch, tmp_path, caplog, shadow
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    error = {"error": {"message": f"Wrong key {KEY}, or sk-op*****6789."}}
    upstream.script = lambda body: Raw(401, json.dumps(error).encode())
    gateway = guard(shadow=shadow)
    response = post(gateway, "chat")
    assert response.json() == {"error": {"message": "Wrong key [hidden], or [hidden]."}}
    decision_of(gateway, response)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("demur.db*"))
    assert b"refunds" in stored and KEY.encode() not in stored and KEY not in caplog.text


@MODES
def test_embeddings_pass_through(guard, upstream, shadow):
    gateway = guard(shadow=shadow)
    body = {"model": "text-embedding-3-small", "input": ["one", "two"]}
    response = gateway.http.post("/v1/embeddings", json=body)
    assert (upstream.requests[0].body, response.content) == (body, upstream.sent[0])
    assert len(gateway.openai.embeddings.create(**body).data) == 2


@MODES
def test_bad_requests_are_refused_before_the_upstream_is_paid(guard, upstream, shadow):
    gateway = guard(shadow=shadow)
    for content in [b"", b"[1]", b"{", b"\xff", b'{"a": ' + b"[" * 100_000]:
        response = gateway.http.post("/v1/responses", content=content)
        assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_json")
    for more in [{"passages": "text"}, {"passages": [1]}, {"passages": ["a"] * 1001}]:
        response = post(gateway, "chat", **more)
        assert response.status_code == 400 and "passages" in response.json()["error"]["param"]
    assert post(gateway, "responses", background=True).status_code == 400
    assert upstream.requests == []


def test_sources_too_long_to_check_are_refused_unless_shadowing(guard):
    long = messages(passage="word " * 500_000)
    response = post(guard(), "chat", long)
    assert response.status_code == 400 and "2,000,000 characters" in response.text
    shadow = guard(shadow=True)
    response = post(shadow, "chat", long)
    assert SUPPORTED in response.text and decision_of(shadow, response)["outcome"] == "failed"
