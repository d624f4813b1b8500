"""Text that was not checked, or was withheld, never reaches the app."""

import json

import pytest

from tests.gateway.guard.app import INVENTED, SUPPORTED, UNSUPPORTED, post, said
from tests.support.judging import judge
from tests.support.upstream import Raw, Says

APIS = pytest.mark.parametrize("api", ["chat", "responses"])
STREAMS = pytest.mark.parametrize("stream", [False, True])


@APIS
@STREAMS
def test_reasoning_does_not_go_out_beside_a_checked_reply(guard, upstream, api, stream):
    upstream.script = lambda body: Says(SUPPORTED, reasoning=INVENTED)
    gateway = guard()
    assert "Zebras" not in post(gateway, api, stream=stream).text
    assert b"Zebras" in upstream.sent[0]
    assert said(gateway, api, stream) == SUPPORTED


@APIS
@STREAMS
def test_reasoning_stays_beside_a_call_since_the_service_wants_it_back(
    guard, upstream, api, stream
):
    upstream.script = lambda body: Says(calls=[("search", "{}")], reasoning="Searching.")
    assert "Searching." in post(guard(), api, stream=stream).text


@STREAMS
@pytest.mark.parametrize(
    "fields",
    [
        {"thinking": INVENTED},
        {"provider_specific_fields": {"scratchpad": INVENTED}},
        {"reasoning_details": [{"type": "reasoning.text", "text": INVENTED}]},
        {
            "content": [
                {"type": "thinking", "thinking": INVENTED},
                {"type": "text", "text": SUPPORTED},
            ]
        },
        {"content": f"<think>\n{INVENTED}\n</think>\n{SUPPORTED}"},
    ],
)
def test_nor_does_prose_under_any_other_name(guard, upstream, fields, stream):
    message = {"role": "assistant", "content": SUPPORTED} | fields
    choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": "stop"}
    choice["logprobs"] = {"content": [{"token": "Zebras", "logprob": -1}]}
    reply = json.dumps({"id": "c", "choices": [choice]}).encode()
    upstream.script = lambda body: Raw(200, [b"data: %b\n\n" % reply] if stream else reply)
    response = post(guard(), "chat", stream=stream)
    assert (response.status_code, "Zebras" in response.text) == (200, False)


@APIS
@STREAMS
@pytest.mark.parametrize("fails", [True, False])
def test_a_verifiers_error_or_gibberish_is_not_quoted(guard, upstream, api, stream, fails):
    def quoting(prompt):
        if fails:
            raise RuntimeError(f"cannot judge {INVENTED}")
        return f"Hmm, {INVENTED}"

    upstream.script = lambda body: UNSUPPORTED
    response = post(guard(verifier=quoting), api, stream=stream)
    assert (response.status_code, "Zebras" in response.text) == (502, False)


@APIS
def test_strangers_share_no_queue_item(guard, upstream, api):
    upstream.script = lambda body: UNSUPPORTED
    gateway = guard(verifier=judge)
    for more in ({}, {}, {"user": "ada"}, {"user": "ada"}):
        post(gateway, api, **more)
    assert [item["count"] for item in gateway.waiting("queue")] == [1, 1, 2]


def test_an_empty_list_of_passages_is_an_empty_search(guard):
    decision = post(guard(), "chat", [{"role": "user", "content": "Refunds?"}], passages=[]).json()
    assert decision["demur"]["cause"] == "no_passages"
