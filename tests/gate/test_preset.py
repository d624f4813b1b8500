"""The default model's own variant, blend and threshold, and when they give way."""

import json

import pytest
from typer.testing import CliRunner

from demur import Demur
from demur.cli.main import app
from demur.gate import presets
from demur.gate.gate import Gate
from demur.gate.settings import Settings
from demur.models.providers import DEFAULT_MODEL
from tests.support.quiz import quiz_model, stage_of, write_quiz
from tests.support.server import StandIn

WITH_PRESET = "openai:quiz"


@pytest.fixture
def server(monkeypatch):
    """Its model has the default model's preset."""
    monkeypatch.setitem(presets._PRESETS, WITH_PRESET, presets._PRESETS[DEFAULT_MODEL])
    with StandIn(quiz_model) as server:
        yield server


@pytest.mark.parametrize(
    ("given", "gate"),
    [
        ({}, ("one-call", "blend", 0.5)),
        ({"max_needs": 2}, ("one-call", "blend", 0.5)),
        ({"threshold": 0}, ("grounded", "blend", 0)),
        ({"tau": 0.7}, ("grounded", "blend", 0.7)),
        ({"signal": "blend"}, ("grounded", "blend", 0.5)),
        ({"signal": "stated"}, ("grounded", "stated", 0.9)),
        ({"variant": "grounded"}, ("grounded", "blend", 0.5)),
        ({"variant": "one-call"}, ("one-call", "stated", 0.9)),
        ({"variant": "one-call", "signal": "blend", "tau": 0.7}, ("one-call", "blend", 0.7)),
        ({"model": "ollama:llama3"}, ("grounded", "stated", 0.9)),
    ],
)
def test_the_preset_holds_until_a_gate_is_named(given, gate):
    opened = Gate(Settings(**given))
    assert (opened.spec.variant, opened.spec.signal, opened.threshold) == gate


def test_ones_own_prompts_keep_their_stages(tmp_path):
    (tmp_path / "cosq_needs.v1.txt").write_text("List what is needed for {question}")
    assert Gate(Settings(prompts=tmp_path)).spec.variant == "grounded"


def test_the_presets_decision_has_claims_and_takes_two_calls(server):
    decision = Demur(WITH_PRESET, base_url=server.url).ask("What is the code of box 3?")
    assert [claim.need for claim in decision.claims] == ["the label"]
    assert list(map(stage_of, server.prompts)) == ["one call", "direct"]


def evaluate(server, quiz, run, *flags):
    line = ["eval", quiz, "-o", run, "--model", WITH_PRESET, "--base-url", server.url, *flags]
    CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    rows = json.loads((run / "summary.json").read_text())["conditions"]
    return [row["condition"] for row in rows]


@pytest.mark.parametrize(("flags", "variant"), [((), "one-call"), (("--tau", 0.5), "grounded")])
def test_a_run_resumes_with_the_variant_that_it_began_with(server, tmp_path, flags, variant):
    quiz, run = write_quiz(tmp_path / "quiz.jsonl", 4), tmp_path / "run"
    assert evaluate(server, quiz, run, "--no-cache", *flags) == ["direct", variant]
    calls = server.count
    assert evaluate(server, quiz, run, "--no-cache") == ["direct", variant]
    evaluation = Demur(WITH_PRESET, base_url=server.url).evaluate(quiz, run)
    assert [row["condition"] for row in evaluation.conditions] == ["direct", variant]
    assert server.count == calls


def test_several_models_are_compared_under_one_variant(server, tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 4)
    conditions = evaluate(server, quiz, tmp_path / "run", "--model", "openai:other")
    assert conditions == ["direct", "grounded"] * 2
