import asyncio
import http.client
import json
from contextlib import closing, suppress

import openai
import pytest

from demur.errors import InputError
from demur.gateway.limits import MAX_BODY_BYTES
from tests.gateway.serving import SURE, UNSURE, eventually, planets

JSON = {"content-type": "application/json"}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def test_each_key_opens_its_own_routes_only(serve, monkeypatch):
    monkeypatch.setenv("DEMUR_API_KEY", "for-apps")
    monkeypatch.setenv("DEMUR_REVIEW_KEY", "for-people")
    gateway = serve()
    for path, methods in gateway.http.get("/openapi.json").json()["paths"].items():
        own = "for-people" if path.startswith("/review") else "for-apps"
        for method in methods:
            for key in ("for-apps", "for-people", "for-app", None):
                reply = gateway.http.request(method, path, headers=key and bearer(key))
                assert (reply.status_code == 401) == (
                    key != own and path not in ("/healthz", "/readyz")
                ), path
    with pytest.raises(openai.AuthenticationError):
        gateway.chat(SURE)
    assert gateway.openai.with_options(api_key="for-apps").models.list().data[0].id == "demur"


def test_another_address_needs_a_key_and_reviews_only_with_its_own(serve, monkeypatch):
    with pytest.raises(InputError, match="set DEMUR_API_KEY"):
        serve(as_if_on="0.0.0.0")
    monkeypatch.setenv("DEMUR_API_KEY", "for-apps")
    gateway = serve(as_if_on="0.0.0.0")
    for path in ("/review", "/review/api/queue"):
        for headers in (None, bearer("for-apps")):
            assert gateway.http.get(path, headers=headers).json()["error"]["code"] == "review_off"
    monkeypatch.setenv("DEMUR_REVIEW_KEY", "for-apps")
    with pytest.raises(InputError, match="its own value"):
        serve()


def test_other_hosts_and_sites_are_refused_even_with_the_key(serve):
    gateway = serve(allowed_hosts=("Review.Example:443", "127.0.0.1"))
    for headers, status in [
        ({"origin": gateway.url, "sec-fetch-site": "same-origin"}, 200),
        ({"host": "localhost:8000"}, 200),
        ({"host": "review.example", "origin": "https://review.example"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "["}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ]:
        for path in ("/review/api/queue", "/v1/models"):
            reply = gateway.http.get(path, headers=headers | bearer(gateway.review_key))
            assert reply.status_code == status, (path, headers)
    assert gateway.http.get("/review/api/queue").status_code == 401


def test_bad_bodies_get_a_short_refusal(gateway, upstream):
    large = b" " * (MAX_BODY_BYTES + 1)
    for content, status in [
        (large, 413),
        (iter([large]), 413),
        (b"", 400),
        (b"{", 400),
        (b"[]", 400),
        (b"\xff\xfe\xfd", 400),
        (b"[" * 100_000, 400),
        (b'{"question": "\\ud800"}', 400),
        (b'{"question": "a", "model": "\\ud800"}', 404),
        (b'{"question": "a", "\\ud800": 1}', 400),
        (json.dumps({"question": "a" * 100_001}), 400),
    ]:
        reply = gateway.http.post("/v1/decisions", content=content, headers=JSON)
        assert reply.status_code == status, reply.text
        assert 0 < len(reply.json()["error"]["message"]) < 200
    assert upstream.count == 0


def test_a_full_gateway_says_429_and_a_client_that_leaves_frees_its_place(serve, upstream):
    gateway = serve(max_requests=1)
    upstream.respond = lambda prompt, body: asyncio.sleep(600)
    with closing(http.client.HTTPConnection(gateway.url.removeprefix("http://"))) as client:
        client.request("POST", "/v1/decisions", json.dumps({"question": SURE}), JSON)
        eventually(lambda: upstream.in_flight == 1)
        with pytest.raises(openai.RateLimitError):
            gateway.chat(SURE)
        assert gateway.http.get("/healthz").status_code == 200
    eventually(lambda: upstream.disconnects == 1)
    upstream.respond = planets
    assert gateway.chat(SURE).demur["outcome"] == "answered"
    metrics = gateway.http.get("/metrics").text
    assert 'demur_requests_total{route="/v1/decisions",status="499"} 1.0' in metrics
    assert 'demur_decisions_total{certified="false",gate="demur",outcome="answered"} 1.0' in metrics


def test_a_reviewers_own_key_gives_the_name_and_the_shared_key_cannot_take_it(serve, monkeypatch):
    monkeypatch.setenv("DEMUR_REVIEW_KEY", "the-shared-key-of-all")
    monkeypatch.setenv("DEMUR_REVIEWERS", "Ada Byron = the-own-key-of-ada=, Bo=the-own-key-of-bo,")
    gateway = serve()
    first, second = (gateway.decide(f"{UNSURE} ({n})").json()["id"] for n in range(2))
    gateway.review_key = "the-own-key-of-ada="
    assert gateway.review("state").json()["reviewer"] == "Ada Byron"
    item = gateway.review(f"queue/{first}", reviewer="Bo", answer="Mars").json()
    assert item["review"]["reviewer"] == "Ada Byron"
    gateway.review_key = "the-shared-key-of-all"
    assert gateway.review(f"queue/{second}", reviewer="bo", answer="Mars").status_code == 403
    assert gateway.review(f"queue/{second}", answer="Mars").status_code == 400
    assert gateway.review(f"queue/{second}", reviewer="Cy", answer="Mars").status_code == 200
    gateway.review_key = "the-own-key-of-cy"
    assert gateway.review("queue").status_code == 401


@pytest.mark.parametrize("listed", ["hush-hush", "=hush-hush", "Ada=hush-hush,Bo=hush-hush"])
def test_a_bad_list_of_reviewers_is_refused_without_its_keys(serve, monkeypatch, listed):
    monkeypatch.setenv("DEMUR_REVIEWERS", listed)
    with pytest.raises(InputError, match="DEMUR_REVIEWERS") as refusal:
        serve()
    assert "hush" not in str(refusal.value)


def test_endless_headers_are_refused_although_uvicorn_has_a_parser_that_takes_them(gateway):
    pytest.importorskip("httptools")
    statuses = []
    for size in (15_000, 2_000_000):
        client = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
        # The gateway may hang up while the client is still sending.
        with closing(client), suppress(ConnectionError):
            client.request("GET", "/healthz", headers={"x-long": "a" * size})
            statuses.append(client.getresponse().status)
    assert statuses in ([200], [200, 400])
