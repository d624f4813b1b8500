"""Each service's own way of being asked and of replying."""

from dataclasses import replace

import anthropic
import openai
import pytest

from demur import Demur, calibrate
from demur.core.calls import Token
from demur.models.base import CallFailed
from demur.models.served.dialect import THINKING_TOKENS
from tests.models.calling import ASK, call, error, exchange, in_turn, numbered
from tests.support.quiz import quiz_model, run_demur, write_quiz
from tests.support.server import Completion, Raw, StandIn

pytestmark = pytest.mark.usefixtures("key", "no_backoff")
WITH_LOGPROBS = replace(ASK, logprobs=True)


def settings_of(server, at=0):
    return {k: v for k, v in server.bodies[at].items() if k not in ("model", "messages")}


def test_an_unknown_server_gets_only_what_every_server_takes():
    reply, server = exchange(Completion("Mars", model="m-2026"))
    messages = [{"role": "user", "content": ASK.prompt}]
    assert server.bodies == [
        {"model": "m", "messages": messages, "max_tokens": 20, "temperature": 0}
    ]
    assert (reply.text, reply.served_model, reply.cost) == ("Mars", "m-2026", None)
    assert (reply.input_tokens, reply.output_tokens) == (6, 1)


def test_a_sample_is_drawn_at_temperature_one():
    assert exchange("Mars", request=replace(ASK, sample=2))[1].bodies[0]["temperature"] == 1


ROOMY = 20 + THINKING_TOKENS
NO_CUTS = {"plugins": [{"id": "context-compression", "enabled": False}]}


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        ("azure:m", "low", {"max_completion_tokens": ROOMY, "reasoning_effort": "low"}),
        ("azure:gpt-5.5", "none", {"max_completion_tokens": 20, "reasoning_effort": "none"}),
        ("deepseek:deepseek-flash", None, {"max_tokens": ROOMY}),
        ("deepseek:m", "none", {"max_tokens": 20, "thinking": {"type": "disabled"}}),
        ("openrouter:m", "high", {"max_tokens": ROOMY, "reasoning": {"effort": "high"}, **NO_CUTS}),
    ],
)
def test_cap_and_effort_are_put_in_each_services_words(model, effort, expected):
    _, server = exchange("Mars", model=model, effort=effort)
    assert settings_of(server) == {"temperature": 0, **expected}


def test_azure_takes_its_key_in_a_header_and_keeps_its_api_version(key):
    with StandIn(in_turn("Mars")) as server:
        call(f"{server.url}/deployments/d?api-version=2026-01-01", ASK, model="azure:d")
    assert server.headers[0]["api-key"] == key
    assert server.paths == ["/v1/deployments/d/chat/completions?api-version=2026-01-01"]


def test_gemini_is_not_asked_for_logprobs_and_bills_its_hidden_thinking():
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 111}
    reply, server = exchange(
        Completion("Mars", usage=usage), request=WITH_LOGPROBS, model="gemini:m"
    )
    assert "logprobs" not in server.bodies[0]
    assert reply.output_tokens == 101


def test_a_refused_cap_name_is_swapped_for_good():
    def respond(prompt, body):
        refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, refusal) if "max_tokens" in body else "Mars"

    with StandIn(respond) as server:
        replies = call(server.url, *numbered(3))
    assert [(reply.text, reply.dropped) for reply in replies] == [("Mars", ())] * 3
    assert [body.get("max_completion_tokens") for body in server.bodies] == [None, 20, 20, 20]


def test_a_refused_parameter_is_dropped_once_with_many_calls_in_flight():
    def respond(prompt, body):
        return error(400, "Not supported", param="temperature") if "temperature" in body else "Mars"

    with StandIn(respond, delay=0.01) as server:
        replies = call(server.url, *numbered(40), together=True, concurrency=8)
    assert {reply.dropped for reply in replies} == {("temperature",)}
    assert server.count <= 40 + 8


@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "You are not allowed to request logprobs from this model"),
        Raw(400, [{"error": {"message": 'Unknown name "logprobs": Cannot find field.'}}]),
        Raw(422, {"detail": [{"loc": ["body", "logprobs"], "msg": "Extra inputs"}]}),
        error(400, "Provider returned error", metadata={"raw": "logprobs are unsupported"}),
    ],
)
def test_dropped_lists_only_what_the_call_would_have_sent(refusal):
    with StandIn(in_turn(refusal, "Mars")) as server:
        replies = call(server.url, WITH_LOGPROBS, ASK, WITH_LOGPROBS)
    assert [reply.dropped for reply in replies] == [("logprobs",), (), ("logprobs",)]
    assert settings_of(server, 3) == {"max_tokens": 20, "temperature": 0}


def test_a_low_limit_on_alternatives_keeps_logprobs():
    reply, server = exchange(error(400, "top_logprobs must be <= 5"), "B", request=WITH_LOGPROBS)
    assert [body["top_logprobs"] for body in server.bodies] == [20, 5]
    assert reply.dropped == ("top_logprobs",)


def test_one_rejected_question_does_not_cost_the_others_a_parameter():
    def respond(prompt, body):
        return error(400, "cannot read 'the temperature of'") if prompt == "question 0" else "Mars"

    with StandIn(respond) as server:
        failure, reply = call(server.url, *numbered(2))
    assert isinstance(failure, CallFailed)
    assert reply.dropped == ()
    assert server.bodies[-1]["temperature"] == 0


def test_a_model_that_is_seen_to_think_gets_room_from_then_on():
    def respond(prompt, body):
        return "Mars" if body["max_tokens"] > 1000 else Completion(None, finish_reason="length")

    with StandIn(respond) as server:
        replies = call(server.url, *numbered(2))
    assert [reply.text for reply in replies] == ["Mars", "Mars"]
    assert server.count == 3


@pytest.mark.parametrize("refusal", ["max_tokens is too large", "maximum context length is 4096"])
def test_room_for_thinking_gives_way_to_a_models_limits(refusal):
    def respond(prompt, body):
        return error(400, refusal) if body["max_tokens"] > 4096 else "Mars"

    with StandIn(respond) as server:
        assert call(server.url, ASK, effort="low")[0].text == "Mars"


@pytest.mark.parametrize(
    "completion",
    [
        Completion("Mars", message={"reasoning_content": "Rust is red."}),
        Completion("Mars", message={"reasoning": "Rust is red."}),
        Completion("<think>\nRust is red.\n</think>\n\nMars"),
        Completion("<thought>Rust is red.</thought>Mars"),
        Completion("Rust is red.</think>Mars"),
        Completion("analysisRust is red.assistantfinalMars"),
        Completion(
            "<|channel|>analysis<|message|>Rust is red.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Mars<|return|>"
        ),
    ],
)
def test_thinking_is_kept_apart(completion):
    reply, _ = exchange(completion)
    assert (reply.text, reply.thinking) == ("Mars", "Rust is red.")


def test_a_reply_about_tags_is_left_whole():
    text = "It writes <think> and then </think> around it."
    assert exchange(text)[0].text == text


def test_tokens_are_those_of_the_reply_alone():
    pieces = ["<think>", "Mars", "?", "</think>", "\nMa", "rs", "<|im_end|>"]
    tokens = [(piece, -place, {piece: -place}) for place, piece in enumerate(pieces)]
    completion = Completion("Mars", tokens, message={"reasoning": "Mars?"})
    reply, _ = exchange(completion, request=WITH_LOGPROBS)
    assert reply.tokens == (Token("Ma", -4, {"\nMa": -4}), Token("rs", -5, {"rs": -5}))


def test_a_character_that_spans_tokens_is_spelled_once():
    entries = [{"token": "\\x", "bytes": [byte], "logprob": None} for byte in "é".encode()]
    choice = {"message": {"content": "é"}, "logprobs": {"content": entries}}
    reply, _ = exchange(Raw(200, {"choices": [choice]}), request=WITH_LOGPROBS)
    assert reply.tokens == (Token("", -9999), Token("é", -9999))


def anthropic_message(stop_reason="end_turn"):
    content = [{"type": "thinking", "thinking": "Rust."}, {"type": "text", "text": "Mars"}]
    usage = {"input_tokens": 3, "cache_read_input_tokens": 1000, "output_tokens": 9}
    return Raw(200, {"content": content, "stop_reason": stop_reason, "usage": usage, "model": "c"})


def by_openai(url, body):
    with openai.OpenAI(base_url=url) as client:
        client.chat.completions.create(**body)


def by_anthropic(url, body):
    with anthropic.Anthropic(base_url=url.removesuffix("/v1")) as client:
        client.messages.create(**body)


@pytest.mark.parametrize(
    ("model", "reply", "by_sdk"),
    [("openai:m", "Mars", by_openai), ("anthropic:m", anthropic_message(), by_anthropic)],
)
def test_a_call_is_put_as_the_vendors_sdk_puts_it(model, reply, by_sdk, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-1")
    with StandIn(in_turn(reply)) as server:
        assert call(server.url, ASK, model=model)[0].text == "Mars"
        by_sdk(server.url, dict(server.bodies[0]))
    ours, theirs = (
        {
            k: v
            for k, v in headers.items()
            if not k.startswith(("x-stainless", "user-agent", "connection"))
        }
        for headers in server.headers
    )
    assert ours == theirs
    assert (server.paths[0], server.bodies[0]) == (server.paths[1], server.bodies[1])


def test_anthropic(key):
    reply, server = exchange(
        error(529, "Overloaded"),
        anthropic_message(),
        request=WITH_LOGPROBS,
        model="anthropic:m",
        effort="low",
    )
    assert (server.paths[0], key in str(server.headers[0])) == ("/v1/messages", True)
    assert settings_of(server) == {"max_tokens": ROOMY, "output_config": {"effort": "low"}}
    assert (reply.text, reply.thinking, reply.dropped) == ("Mars", "Rust.", ("temperature",))
    assert (reply.input_tokens, reply.output_tokens, reply.served_model) == (1003, 9, "c")


def test_a_policy_that_was_measured_with_a_temperature_still_sends_it(tmp_path):
    """Other servers speak Anthropic's API and take one."""

    def respond(prompt, body):
        return Raw(200, {"content": [{"type": "text", "text": quiz_model(prompt, body).text}]})

    quiz, run = write_quiz(tmp_path / "quiz.jsonl", 100), tmp_path / "run"
    with StandIn(respond) as server:
        model = ("--model", "anthropic:m", "--base-url", server.url)
        assert run_demur("eval", quiz, "-o", run, *model).returncode == 0
        policy = calibrate(run, max_risk=0.6)
        earlier = {"bound_to": policy.bound_to.model_copy(update={"dropped": []})}
        for one, temperature in [(policy, None), (policy.model_copy(update=earlier), 0)]:
            with Demur.from_policy(one, base_url=server.url, cache=False) as gate:
                assert gate.ask("What is the code of box 1?").certified
            assert server.bodies[-1].get("temperature") == temperature


def test_anthropic_is_asked_anew_for_each_sample_with_no_temperature(tmp_path):
    samples = [replace(ASK, sample=number) for number in (0, 1, 2, 2)]
    with StandIn(in_turn(anthropic_message())) as server:
        replies = call(server.url, *samples, model="anthropic:m", cache=tmp_path / "cache")
    assert [reply.cached for reply in replies] == [False, False, False, True]
    assert [list(settings_of(server, at)) for at in range(3)] == [["max_tokens"]] * 3


@pytest.mark.parametrize(
    ("stop_reason", "cause"),
    [("refusal", "refused"), ("max_tokens", "cut"), ("model_context_window_exceeded", "context")],
)
def test_anthropic_stops_that_are_no_reply(stop_reason, cause):
    failure, _ = exchange(anthropic_message(stop_reason), model="anthropic:m")
    assert isinstance(failure, CallFailed)
    assert cause in str(failure)


def test_ollama():
    message = {"content": "Mars", "thinking": "Rust."}
    done = {"message": message, "done": True, "prompt_eval_count": 7, "eval_count": 4}
    unfinished = Raw(200, {"message": {"content": "Ma"}, "done": False})
    reply, server = exchange(unfinished, Raw(200, done), model="ollama:qwen3:8b", effort="none")
    assert (server.paths[0], server.bodies[0]["model"]) == ("/api/chat", "qwen3:8b")
    assert settings_of(server) == {
        "stream": False,
        "truncate": False,
        "shift": False,
        "think": False,
        "options": {"num_predict": 20, "temperature": 0},
    }
    assert (reply.text, reply.thinking, reply.output_tokens) == ("Mars", "Rust.", 4)
