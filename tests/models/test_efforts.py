"""Levels of effort that a service refuses, and models that give no probabilities as they think."""

from dataclasses import replace
from typing import get_args

import pytest
from openai.types import ChatModel
from pydantic_ai.profiles.openai import openai_model_profile

from demur import Demur, InputError, calibrate
from demur.models.served.dialect import THINKING_TOKENS
from demur.models.served.efforts import why_no_logprobs
from demur.models.wrappers.budget import Budget
from tests.models.calling import ASK, call, error, exchange, numbered
from tests.support.asking import RED
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import Raw, StandIn

pytestmark = pytest.mark.usefixtures("key")
# Each API reads its own fields of this.
MARS = Raw(
    200,
    {
        "choices": [{"message": {"content": "Mars"}}],
        "content": [{"type": "text", "text": "Mars"}],
        "message": {"content": "Mars"},
        "done": True,
    },
)
LISTS = "Unsupported value: 'reasoning_effort' does not support '{}'. Supported values are: {}."
FROM_LOW = "low minimal medium high xhigh max"
FROM_NONE = "none minimal low medium high xhigh max"


def effort_in(body):
    if body.get("thinking") == {"type": "disabled"} or body.get("think") is False:
        return "none"
    nested = body.get("reasoning") or body.get("output_config") or {}
    return nested.get("effort") or body.get("reasoning_effort") or body.get("think")


def cap_in(body):
    return (
        body.get("max_tokens")
        or body.get("max_completion_tokens")
        or body["options"]["num_predict"]
    )


def taking(levels, refusal=LISTS, otherwise=lambda prompt, body: MARS):
    def respond(prompt, body):
        if effort_in(body) in (None, *levels.split()):
            return otherwise(prompt, body)
        return error(400, refusal.format(effort_in(body), levels))

    return respond


@pytest.mark.parametrize(
    ("model", "levels", "refusal", "tried"),
    [
        ("openai:m", "none low medium high", LISTS, "minimal low"),
        ("openai:m", "none low medium high", LISTS, "max xhigh high"),
        ("azure:m", "medium high xhigh", LISTS, "none minimal low medium"),
        ("gemini:m", "low high", "Thinking level is invalid", "none minimal low"),
        ("openrouter:m", "minimal high", "Reasoning is mandatory here", "none minimal"),
        ("deepseek:m", "low high max", LISTS, "medium low"),
        ("anthropic:m", "low high max", "No effort level '{}'. Levels: {}", "xhigh high"),
        ("anthropic:m", "low high", '"thinking.type.disabled" is not supported', "none low"),
        ("ollama:m", "medium", 'think value "{}" is not supported', "high medium"),
    ],
)
def test_a_refused_level_gives_way_to_the_nearest_for_good(model, levels, refusal, tried):
    asked, *_, used = tried = tried.split()
    with StandIn(taking(levels, refusal)) as server:
        replies = call(server.url, *numbered(2), model=model, effort=asked)
    assert list(map(effort_in, server.bodies)) == [*tried, used]
    assert [one.dropped for one in replies] == [
        (f"effort {asked} ({used} was used instead)",) + ("temperature",) * (model == "anthropic:m")
    ] * 2
    assert list(map(cap_in, server.bodies[-2:])) == [20 + THINKING_TOKENS] * 2


def test_a_level_that_anthropic_lacks_is_never_sent():
    reply, server = exchange(MARS, model="anthropic:m", effort="minimal")
    assert list(map(effort_in, server.bodies)) == ["low"]
    assert "effort minimal (low was used instead)" in reply.dropped


@pytest.mark.parametrize(
    ("model", "refusal", "tried", "dropped"),
    [
        (
            "openai:m",
            "Unrecognized request argument: reasoning_effort",
            FROM_LOW,
            "reasoning_effort",
        ),
        ("openai:m", "Unknown field: reasoning_effort", FROM_NONE, "reasoning_effort"),
        ("ollama:m", '"m" does not support thinking', "low low medium high high high", "think"),
        ("openrouter:m", "Bad effort", FROM_LOW, "reasoning"),
    ],
)
def test_where_no_level_is_taken_the_effort_is_dropped(model, refusal, tried, dropped):
    with StandIn(taking("", refusal)) as server:
        (reply,) = call(server.url, ASK, model=model, effort=tried.split()[0])
    assert list(map(effort_in, server.bodies)) == [*tried.split(), None]
    assert (reply.dropped, cap_in(server.bodies[-1])) == ((dropped,), 20 + THINKING_TOKENS)


def test_a_refused_schema_does_not_cost_anthropic_its_effort():
    def respond(prompt, body):
        has_schema = "format" in body.get("output_config", {})
        return error(400, "output_config.format: Extra inputs") if has_schema else MARS

    with StandIn(respond) as server:
        request = replace(ASK, schema={"type": "object"})
        call(server.url, request, model="anthropic:m", effort="high")
    assert list(map(effort_in, server.bodies)) == ["high", "high"]


def test_the_room_to_think_stays_within_the_budget():
    with StandIn(taking("low")) as server:
        call(server.url, ASK, effort="none", budget=Budget(0.1), price=(0, 100))
    assert 20 < cap_in(server.bodies[-1]) <= 1000


def test_a_decision_notes_the_level_and_the_cache_keeps_the_one_asked_for():
    with StandIn(taking("low", otherwise=scripted())) as server:
        for effort, is_cached in [("none", False), ("none", True), ("low", False)]:
            with Demur("openai:m", base_url=server.url, effort=effort) as gate:
                decision = gate.ask(RED)
            noted = ["the service refused effort none (low was used instead)"] * (effort == "none")
            assert (decision.notes, bool(decision.usage.cached_calls)) == (noted, is_cached)


def test_a_policy_is_served_at_the_effort_that_it_was_measured_with(tmp_path):
    with StandIn(taking("low", otherwise=quiz_model)) as server:
        quiz, run = write_quiz(tmp_path / "quiz.jsonl", 100), tmp_path / "run"
        assert run_demur("eval", quiz, "-o", run, "--effort", "none", server=server).returncode == 0
        policy = calibrate(run, max_risk=0.6)
        # An earlier release dropped a refused level, so its policies hold for the default one.
        dropping = policy.bound_to.model_copy(update={"dropped": ["reasoning_effort"]})
        for one, effort in [
            (policy, "low"),
            (policy.model_copy(update={"bound_to": dropping}), None),
        ]:
            with Demur.from_policy(one, cache=False) as gate:
                assert gate.ask("What is the code of box 1?").certified
            assert effort_in(server.bodies[-1]) == effort


ONLY_AT_NONE = "token probabilities and temperature 0 only with --effort none"


@pytest.mark.parametrize(
    ("model", "effort", "said"),
    [
        ("openai:gpt-5.5", None, ONLY_AT_NONE),
        ("openai:gpt-5.5-2026-04-23", "low", ONLY_AT_NONE),
        ("azure:gpt-6-luna", None, ONLY_AT_NONE),
        ("openrouter:openai/gpt-5.6-sol", None, ONLY_AT_NONE),
        ("openai:gpt-5.4-mini", "high", ONLY_AT_NONE),
        ("openai:gpt-5.5-pro", "none", "always thinks"),
        ("openai:gpt-6.2-astra", "none", "always thinks"),
        ("openai:o3", None, "always thinks"),
    ],
)
def test_a_signal_that_thinking_rules_out_is_refused_before_any_call(model, effort, said):
    with pytest.raises(InputError, match=said) as raised:
        Demur(model, base_url="http://127.0.0.1:9/v1", effort=effort, signal="claim-tokens")
    assert str(raised.value).endswith("choose from stated, verify, verify-claims, agreement")


@pytest.mark.parametrize(
    ("model", "effort"), [("gpt-5.5", "none"), ("gpt-5.4", None), ("gpt-oss-20b", "high")]
)
def test_a_model_that_may_give_probabilities_is_asked_for_them(model, effort):
    settings = {"effort": effort, "signal": "claim-tokens"}
    with (
        StandIn(quiz_model) as server,
        Demur(f"openai:{model}", base_url=server.url, **settings) as gate,
    ):
        assert gate.ask("What is the code of box 1?").score is not None


@pytest.mark.parametrize("effort", [None, "none", "high"])
def test_the_models_that_think_are_those_of_pydantic_ais_profiles(effort):
    def thinks(name):
        profile = openai_model_profile(name)
        if effort is None:
            return profile["thinking_enabled_by_default"]
        is_off = effort == "none" and profile["openai_supports_reasoning_effort_none"]
        return profile["openai_supports_reasoning"] and not is_off

    names = get_args(ChatModel)
    refused = {name for name in names if why_no_logprobs(name, effort)}
    assert refused == set(filter(thinks, names)) != set()


def test_a_signal_that_only_likes_probabilities_keeps_its_requests():
    """They are the keys of stored replies."""
    with (
        StandIn(scripted()) as server,
        Demur("openai:gpt-5.5", base_url=server.url, signal="verify") as gate,
    ):
        assert gate.ask(RED).outcome == "answered"
    assert all(body["logprobs"] for body in server.bodies)


def test_eval_refuses_and_doctor_explains(tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 3)
    with StandIn(scripted()) as server:
        model = ("--model", "openai:gpt-5.5", "--base-url", server.url)
        done = run_demur("eval", quiz, "-o", tmp_path / "run", "--compare", "direct-tokens", *model)
        assert (done.returncode, ONLY_AT_NONE in done.stderr, server.count) == (2, True, 0)
        assert ONLY_AT_NONE in run_demur("doctor", *model).stdout
