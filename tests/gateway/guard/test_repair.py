"""The guard asks the app's model once more, and the app sees one ordinary reply."""

import json
import threading

import httpx2
import pytest

from demur import InputError
from tests.gateway.guard.app import (
    ABSTENTION,
    INVENTED,
    MODEL,
    SEARCH,
    SUPPORTED,
    UNSUPPORTED,
    decision_of,
    messages,
    post,
    said,
)
from tests.gateway.guard.test_openai import ASKED, FILES, giving, message
from tests.gateway.serving import eventually
from tests.support.judging import TERMS, is_complaint, judge
from tests.support.upstream import Raw, Says

WAYS = [(api, stream) for api in ("chat", "responses") for stream in (False, True)]


def redrafting(redraft=SUPPORTED, draft=UNSUPPORTED):
    def script(body):
        reply = redraft if is_complaint(json.dumps(body)) else draft
        return reply() if callable(reply) else reply

    return script


@pytest.mark.parametrize(("api", "stream"), WAYS)
def test_the_app_gets_the_redraft_and_nothing_of_the_draft(guard, upstream, api, stream):
    upstream.script, gateway = redrafting(), guard()
    assert said(gateway, api, stream) == SUPPORTED
    asked = json.dumps(upstream.requests[1].body)
    assert INVENTED in asked
    assert "the sources do not say this" in asked
    response = post(gateway, api, stream=stream)
    assert "Zebras" not in response.text
    assert "automatic check" not in response.text
    assert response.headers["x-demur-repaired"] == "true"
    decision = decision_of(gateway, response)
    assert (decision["repaired"], decision["repair"]["draft"]) == (True, UNSUPPORTED)
    assert not gateway.waiting("queue")
    assert gateway.waiting("audit")[0]["candidate"] == SUPPORTED


@pytest.mark.parametrize("redraft", [SUPPORTED, INVENTED])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_usage_covers_both_calls(guard, upstream, api, redraft):
    upstream.script = redrafting(redraft)
    reply = post(guard(settings={"price": (1.0, 1.0)}), api).json()
    first, second = (json.loads(sent)["usage"]["total_tokens"] for sent in upstream.sent)
    assert reply["usage"]["total_tokens"] == first + second
    assert reply["demur"]["usage"]["calls"] == 3


def test_the_redraft_is_a_new_request_with_the_apps_key(guard, upstream, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    upstream.script = redrafting()
    headers = {"authorization": "Bearer the-apps", "idempotency-key": "1"}
    guard().http.post("/v1/chat/completions", json={"messages": messages()}, headers=headers)
    sent = [
        (one.headers["authorization"], one.headers.get("idempotency-key"))
        for one in upstream.requests
    ]
    assert sent == [("Bearer the-apps", "1"), ("Bearer the-apps", None)]


@pytest.mark.parametrize(
    ("redraft", "cause"),
    [
        ("Refunds take nine days.", "low_score"),
        ("I cannot find that. Let me know if I can help with more.", "model_abstained"),
        (Says(SUPPORTED, calls=[("search", {})]), "unfit_redraft"),
        (Says(refusal="No."), "unfit_redraft"),
        (Says(SUPPORTED, finish="length"), "unfit_redraft"),
        ("", "nothing_to_check"),
    ],
)
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_redraft_that_does_not_pass_is_an_abstention_in_the_queue(
    guard, upstream, api, redraft, cause
):
    upstream.script, gateway = redrafting(redraft), guard()
    response = post(gateway, api, tools=[{"type": "function", "function": SEARCH, **SEARCH}])
    assert ABSTENTION in response.text
    assert not any(text in response.text for text in ("Zebras", "nine", '"arguments"'))
    assert [one.body.get("tool_choice") for one in upstream.requests] == [None, "none"]
    (item,) = gateway.waiting("queue")
    assert (item["decision"]["cause"], item["decision"]["repair"]["draft"]) == (cause, UNSUPPORTED)


def test_a_reply_that_calls_a_tool_is_never_asked_for_again(guard, upstream):
    upstream.script = redrafting(draft=Says(INVENTED, calls=[("search", {})]))
    message = post(guard(), "chat").json()["choices"][0]["message"]
    assert (message["content"], len(message["tool_calls"]), len(upstream.requests)) == (None, 1, 1)


def test_a_streamed_redraft_is_counted_although_the_app_asked_for_no_usage(guard, upstream):
    upstream.script, gateway = redrafting(), guard()
    response = post(gateway, "chat", stream=True)
    assert '"total_tokens"' not in response.text
    last = json.loads(upstream.sent[1].split(b"data: ")[-2])
    assert decision_of(gateway, response)["usage"]["input_tokens"] >= last["usage"]["prompt_tokens"]


def prefilled(begun):
    return [*messages(), {"role": "assistant", "content": begun}]


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize(
    ("begun", "written", "checked", "passes"),
    [
        ("Refunds take", " five days.", SUPPORTED, True),
        ("Postage is", " refunded.", "Postage is refunded.", False),
        ("It is not true:", f" {SUPPORTED}", f"It is not true: {SUPPORTED}", False),
        ("Refunds take", SUPPORTED, SUPPORTED, True),
        ("An earlier agent wrote this.", SUPPORTED, SUPPORTED, True),
        ("{", f'"a": "{SUPPORTED}"}}', f'{{"a": "{SUPPORTED}"}}', True),
        ("Done 🙂", f'{{"a": "{SUPPORTED}"}}', f'{{"a": "{SUPPORTED}"}}', True),
    ],
)
def test_a_prefill_is_checked_with_what_continues_it(
    guard, upstream, api, begun, written, checked, passes
):
    upstream.script, gateway = lambda body: written, guard(settings={"repair": False})
    reply = post(gateway, api, prefilled(begun)).json()
    text = (
        reply["choices"][0]["message"]["content"] if api == "chat" else reply["content"][0]["text"]
    )
    assert text == (written if passes else ABSTENTION)
    assert gateway.service.store.entries(reply["demur"]["id"])[0].question.answer == checked


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_redraft_goes_on_from_the_same_prefill(guard, upstream, api):
    upstream.script = redrafting(" five days.", " nine days.")
    reply = post(guard(), api, prefilled("Refunds take")).json()
    draft, _, prefill = (one["content"] for one in upstream.requests[1].body["messages"][2:])
    assert (draft, prefill) == ("Refunds take nine days.", "Refunds take")
    assert reply["demur"]["answer"] == SUPPORTED


ANSWERING = {"type": "function", "name": "final_result", "input_schema": {"type": "object"}}
IN_CHAT = {"type": "function", "function": {"name": "final_result"}}


def answering(text, reasoning=None):
    return Says(calls=[("final_result", {"text": text})], reasoning=reasoning)


@pytest.mark.parametrize(
    ("api", "asked", "reasoning", "choice"),
    [
        ("chat", {"tools": [IN_CHAT]}, None, IN_CHAT),
        ("chat", {"tools": [IN_CHAT]}, INVENTED, None),
        ("responses", {}, INVENTED, {"type": "function", "name": "final_result"}),
        ("messages", {}, INVENTED, None),
        (
            "messages",
            {"tool_choice": {"type": "any"}},
            None,
            {"type": "tool", "name": "final_result"},
        ),
    ],
)
def test_the_answer_tool_is_forced_only_where_a_service_takes_that(
    guard, upstream, api, asked, reasoning, choice
):
    upstream.script = redrafting(answering(SUPPORTED, reasoning), answering(INVENTED, reasoning))
    response = post(guard(), api, **{"tools": [ANSWERING]} | asked)
    assert (SUPPORTED in response.text, "Zebras" in response.text) == (True, False)
    assert upstream.requests[1].body.get("tool_choice") == choice
    assert "as a call to the tool" in json.dumps(upstream.requests[1].body)


def test_no_redraft_can_make_the_service_run_a_tool_again(guard, upstream):
    gateway, hosted = guard(), {"mcp_servers": [{"type": "url", "name": "shop"}]}
    upstream.script = redrafting()
    post(gateway, "messages", **hosted)
    assert upstream.requests[1].body["tool_choice"] == {"type": "none"}
    upstream.script = lambda body: answering(INVENTED)
    assert "Zebras" not in post(gateway, "messages", tools=[ANSWERING], **hosted).text
    assert len(upstream.requests) == 3


def test_the_redraft_is_written_from_what_the_services_tools_found(guard, upstream):
    upstream.script = redrafting(draft=lambda: giving(*FILES, message(UNSUPPORTED))(None))
    asked = {"instructions": "Be kind.", "tools": [{"type": "file_search"}]}
    reply = post(guard(), "responses", ASKED, **asked).json()
    assert (reply["demur"]["repaired"], reply["instructions"]) == (True, "Be kind.")
    again = upstream.requests[1].body
    assert (again["input"], again["tool_choice"], reply["tool_choice"]) == (ASKED, "none", "auto")
    assert all(one in again["instructions"] for one in ("Be kind.", INVENTED, TERMS))


def test_a_conversation_that_the_service_keeps_gets_no_redraft(guard, upstream):
    upstream.script, gateway = redrafting(), guard(shadow=True)
    decision = decision_of(gateway, post(gateway, "responses", conversation="conv_1"))
    assert (decision["outcome"], len(upstream.requests)) == ("abstained", 1)


def test_it_can_be_turned_off(guard, upstream):
    upstream.script = redrafting()
    assert said(guard(settings={"repair": False}), "chat", False) == ABSTENTION
    assert len(upstream.requests) == 1


def assert_failed_in_the_queue(gateway):
    eventually(lambda: gateway.waiting("queue"))
    (item,) = gateway.waiting("queue")
    assert (item["decision"]["outcome"], item["decision"]["repair"]["draft"]) == (
        "failed",
        UNSUPPORTED,
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "redraft",
    [
        Raw(429, b'{"error": {"message": "Zebras"}}'),
        Raw(200, b"[]"),
        Raw(200, [b"data: {"], cut=True),
    ],
)
def test_a_failed_redraft_releases_nothing_and_loses_no_decision(guard, upstream, redraft, stream):
    upstream.script, gateway = redrafting(redraft), guard()
    response = post(gateway, "chat", stream=stream)
    assert (response.status_code, response.headers["x-demur-outcome"]) == (502, "failed")
    assert "Zebras" not in response.text
    assert_failed_in_the_queue(gateway)


def test_a_redraft_whose_verdict_is_unreadable_reaches_the_queue(guard, upstream):
    upstream.script = redrafting()
    gateway = guard(verifier=lambda prompt: judge(prompt) if INVENTED in prompt else "Hm.")
    assert post(gateway, "chat").status_code == 502
    assert gateway.waiting("queue")[0]["decision"]["repair"]["draft"] == UNSUPPORTED


@pytest.mark.slow
def test_a_redraft_that_drips_is_given_up_after_the_timeout(guard, upstream):
    ended = threading.Event()
    dripping = Says("word " * 2000, between=lambda: ended.wait(0.05))
    upstream.script, gateway = redrafting(dripping), guard(settings={"timeout": 3})
    response = post(gateway, "chat", stream=True)
    ended.set()
    assert "word" not in response.text
    assert_failed_in_the_queue(gateway)


@pytest.mark.slow
def test_a_customer_who_stops_waiting_for_the_redraft_still_reaches_the_queue(guard, upstream):
    ended = threading.Event()
    upstream.script, gateway = redrafting(lambda: ended.wait(60) and SUPPORTED), guard()
    body = {"model": MODEL, "messages": messages(), "stream": True}
    with httpx2.stream("POST", f"{gateway.url}/v1/chat/completions", json=body, trust_env=False):
        eventually(lambda: len(upstream.requests) == 2)
    assert_failed_in_the_queue(gateway)
    ended.set()


def test_the_budget_covers_redrafts(guard, upstream):
    def script(body):
        is_verifier = body["model"] == "judge"
        return judge(body["messages"][0]["content"]) if is_verifier else redrafting()(body)

    upstream.script = script
    settings = {"price": (1000.0, 1000.0), "budget": 12.0}
    gateway = guard(verifier="openai:judge", settings=settings)
    responses = [post(gateway, "chat") for _ in range(12)]
    assert (responses[0].status_code, responses[-1].status_code) == (200, 502)
    asked = [json.dumps(one.body) for one in upstream.requests]
    used = [json.loads(sent)["usage"]["total_tokens"] for sent in upstream.sent]
    paid = sum(n for n, one in zip(used, asked, strict=True) if is_complaint(one) or "judge" in one)
    assert gateway.service.gates.first.gate.budget.spent == pytest.approx(paid / 1000)
    assert paid <= 12_000
    assert all("max_tokens" in one for one in asked if is_complaint(one))
    assert "budget" in decision_of(gateway, responses[-1])["reason"]


def test_a_budget_needs_the_price_of_redrafts(guard):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="price of openai:gpt-4o-mini"):
        guard(verifier="embedded", settings={"budget": 1.0})


def test_shadow_mode_sends_the_draft_and_audits_the_redraft(guard, upstream):
    upstream.script, gateway = redrafting(), guard(shadow=True)
    response = post(gateway, "responses", store=True)
    assert INVENTED in response.text
    assert decision_of(gateway, response)["repaired"]
    assert upstream.requests[1].body["store"] is False
    assert gateway.waiting("audit")[0]["candidate"] == SUPPORTED
