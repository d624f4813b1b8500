"""Half of a surrogate pair, as JavaScript cuts one, or as Python reads a byte that is no UTF-8."""

import json

import pytest

from demur.errors import InputError
from demur.gateway.storage.database import open_database
from tests.gateway.guard.app import MODEL, SUPPORTED, guarding, messages, post
from tests.gateway.serving import UNSURE, flags_for
from tests.support.judging import judge
from tests.support.programs import free_port
from tests.support.upstream import Raw, Upstream

HALF = "a\udcffb"
PASSAGES = ["Mars looks red.", {"text": "Mars is far.", "source": "sky.pdf", "url": "sky"}]
ABOUT = {"model": "demur", "group": "g"}


def spoilt(value):
    """Each way to put it in one place, as a value or as a field's name."""
    if isinstance(value, dict):
        yield value | {HALF: 1}
        yield from (value | {name: one} for name in value for one in spoilt(value[name]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], one, *value[at + 1 :]] for one in spoilt(item))
    else:
        yield HALF


def assert_none_fails(gateway, bodies):
    headers = {"authorization": f"Bearer {gateway.review_key}", "content-type": "application/json"}
    for path, body in bodies.items():
        for one in spoilt(body):
            response = gateway.http.post(path, content=json.dumps(one), headers=headers)
            assert response.status_code < 500, ascii((path, one))
    for name in ("authorization", "host", "origin", "x-demur-group"):
        path, body = next(iter(bodies.items()))
        sent = {name.encode(): b"\xed\xa0\x80"}
        assert gateway.http.post(path, json=body, headers=sent).status_code < 500
    for path in ("/v1/models/", "/v1/decisions/", "/review/api/gates/", "/review/api/queue?gate="):
        assert gateway.http.get(f"{path}%ED%A0%80", headers=headers).status_code == 404
    assert gateway.waiting("audit")


def test_no_field_of_a_request_breaks_the_gateway(serve, upstream):
    gateway = serve(flags_for(upstream, variant="grounded", verifier=judge))
    id, asking = gateway.decide(UNSURE).json()["id"], [{"role": "user", "content": UNSURE}]
    bodies = {
        "/v1/decisions": ABOUT | {"question": UNSURE, "options": ["Venus", "Mars"]},
        "/v1/checks": ABOUT | {"question": UNSURE, "answer": "Mars", "passages": PASSAGES},
        "/v1/chat/completions": ABOUT | {"messages": asking, "user": "ada"},
        "/v1/responses": ABOUT | {"input": asking, "instructions": "Be brief."},
        f"/review/api/queue/{id}": {"reviewer": "Ada", "answer": "Pluto"},
        "/review/api/presence/queue": {"reviewer": "Ada", "tab": "one", "ids": [id]},
    }
    assert_none_fails(gateway, bodies)


def test_no_field_of_a_request_or_its_reply_breaks_a_guard(tmp_path):
    with Upstream(lambda body: SUPPORTED) as app, guarding(app.url, tmp_path / "db") as gateway:
        body = ABOUT | {"messages": messages(), "passages": PASSAGES}
        assert_none_fails(gateway, {"/v1/chat/completions": body})
        choice = {"message": {"content": SUPPORTED}, "finish_reason": "stop"}
        for reply in spoilt({"id": "one", "model": MODEL, "choices": [choice]}):
            app.script = lambda body, reply=reply: Raw(200, json.dumps(reply).encode())
            assert post(gateway, "chat").status_code in (200, 502), ascii(reply)


@pytest.mark.parametrize("option", [{"allowed_models": (HALF,)}, {"abstention": HALF}])
def test_an_option_that_is_not_text_is_refused(upstream, tmp_path, option):
    with (
        pytest.raises(InputError, match="not text"),
        guarding(upstream.url, tmp_path / "demur.db", **option),
    ):
        pass


def test_an_address_that_cannot_be_followed_is_refused(serve):
    with pytest.raises(InputError, match="not text"):
        open_database(f"postgresql://{HALF}@127.0.0.1:{free_port()}/demur")
    with pytest.raises(InputError, match="no user's home"):
        open_database("~nosuchuser/demur.db")
    with pytest.raises(InputError, match="cannot read the policy"):
        serve(policies=("one=~nosuchuser/policy.json",))
