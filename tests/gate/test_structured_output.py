"""Asking for JSON where a service can be held to it, and checking what comes back all the same."""

import json

import pytest

from demur import Demur
from tests.support.asking import PLANETS, RED, decide, gate_on
from tests.support.quiz import scripted
from tests.support.server import Raw, StandIn

IN_JSON = {
    "needs": '{"needs": ["its colour"]}',
    "claim": '{"fact": "Mars looks red.", "confidence": 95}',
    "answer": '{"answer": "Mars", "abstain": false}',
}
DECLINE_FIELD = '"ABSTAIN: yes"'


def in_own_api(provider, text):
    if provider == "anthropic":
        return Raw(200, {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})
    return Raw(200, {"message": {"content": text}, "done": True}) if provider == "ollama" else text


def asked(provider, **settings):
    script = scripted(**IN_JSON)
    with (
        StandIn(lambda prompt, body: in_own_api(provider, script(prompt, body))) as server,
        Demur(f"{provider}:m", base_url=server.url, cache=False, **settings) as gate,
    ):
        assert gate.ask(RED).answer == "Mars"
    return server


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        *(
            (provider, ["response_format", "json_schema", "schema"])
            for provider in ("openai", "azure", "gemini", "openrouter")
        ),
        ("anthropic", ["output_config", "format", "schema"]),
        ("ollama", ["format"]),
    ],
)
def test_each_service_gets_the_schema_in_its_own_words(provider, path, key):
    server = asked(provider)
    schemas = server.bodies
    for step in path:
        schemas = [schema[step] for schema in schemas]
    fields = [["needs"], ["fact", "confidence"], ["answer", "abstain"]]
    assert [list(schema["properties"]) for schema in schemas] == fields
    assert [schema["required"] for schema in schemas] == fields
    assert not any(schema["additionalProperties"] for schema in schemas)
    assert schemas[0]["properties"]["needs"].get("maxItems", 0) == 4 * (provider != "anthropic")
    assert DECLINE_FIELD not in server.prompts[-1]


def test_anthropic_keeps_its_effort_beside_the_schema(key):
    assert asked("anthropic", effort="low").bodies[0]["output_config"].keys() == {
        "effort",
        "format",
    }


def test_a_service_without_it_is_offered_the_field_for_declining_in_words(key):
    server = asked("deepseek")
    assert not any("response_format" in body for body in server.bodies)
    assert [DECLINE_FIELD in prompt for prompt in server.prompts] == [False, False, True]


def test_token_probabilities_baselines_and_own_templates_go_without(tmp_path):
    (tmp_path / "cosq_needs.v1.txt").write_text("Write a numbered list for {question}")
    for settings in ({"signal": "verify"}, {"variant": "cot-abstain"}, {"prompts": tmp_path}):
        with gate_on(scripted(), **settings) as (gate, server):
            assert gate.ask(RED).answer == "Mars"
        assert not any("response_format" in body for body in server.bodies), settings


@pytest.mark.parametrize("variant", ["critical", "adaptive", "binary", "one-call"])
def test_a_reply_that_fits_each_variants_schemas_is_read(variant):
    values = {"answer": "B", "confidence": 95, "fact": "Mars looks red."}

    def fitting(schema, name=None):
        if schema["type"] == "object":
            return {field: fitting(one, field) for field, one in schema["properties"].items()}
        if schema["type"] == "array":
            return [fitting(schema["items"])]
        return values.get(name) or schema.get("enum", ["its colour"])[0]

    def respond(prompt, body):
        return json.dumps(fitting(body["response_format"]["json_schema"]["schema"]))

    assert decide(respond, options=PLANETS, variant=variant)[0].answer == "Mars"


@pytest.mark.parametrize(
    "replies",
    [
        {"needs": '{"needs": "its colour"}'},
        {"needs": '{"needs": ["its col'},
        {"claim": '{"fact": "Mars looks red.", "confidence": 950}'},
        {"claim": '{"fact": "Mars looks red.", "confidence": true}'},
        {"claim": '{"fact": "Mars looks red.", "confidence": 5, "confidence": 95}'},
        {"claim": '{"fact": "", "confidence": 95}'},
        {"answer": '{"answer": "", "abstain": false}'},
        {"answer": '{"answer": ["Mars", "Venus"], "abstain": false}'},
        {"answer": '{"answer": "Mars", "abst'},
        {"answer": '{"planet": "Mars"}'},
    ],
)
def test_a_reply_that_breaks_the_schema_is_unparseable(replies):
    decision, _ = decide(scripted(**IN_JSON | replies))
    assert (decision.outcome, decision.answer, decision.score) == ("unparseable", None, None)


@pytest.mark.parametrize(
    "refusal",
    [
        Raw(400, {"error": {"message": "This response_format type is unavailable now"}}),
        Raw(400, {"error": {"message": "Bad request"}}),
        Raw(422, {"detail": "Unprocessable"}),
        Raw(400, ""),
        Raw(400, {"error": "bad: {'max_tokens': 9, 'temperature': 0, 'response_format': 1}"}),
        Raw(500, {"error": {"message": "1 validation error: ('body', 'response_format', 'type')"}}),
    ],
)
def test_a_server_that_refuses_the_schema_is_asked_plainly_from_then_on(refusal):
    def respond(prompt, body):
        return refusal if "response_format" in body else scripted()(prompt, body)

    with gate_on(respond) as (gate, server):
        decision = gate.ask(RED)
    assert (decision.answer, decision.notes) == ("Mars", ["the service refused structured output"])
    assert ["response_format" in body for body in server.bodies] == [True, *[False] * 4]
    assert DECLINE_FIELD in server.prompts[-1]


def test_one_rejected_question_does_not_cost_the_others_the_schema():
    def respond(prompt, body):
        return Raw(400, "no") if "cursed" in prompt else scripted(**IN_JSON)(prompt, body)

    with gate_on(respond) as (gate, server):
        rejected, next_one = gate.ask("Which planet is cursed?"), gate.ask(RED)
    assert (rejected.outcome, next_one.answer, next_one.notes) == ("failed", "Mars", [])
    assert "response_format" in server.bodies[-1]
