"""The default model's own variant, blend and threshold."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from demur import Demur
from demur.cli.main import app
from demur.gate import presets
from demur.gate.resolve import resolve
from demur.gate.settings import Settings
from demur.models.providers import DEFAULT_MODEL
from tests.support.quiz import quiz_model, stage_of, write_quiz
from tests.support.server import StandIn

WITH_PRESET = "openai:quiz"


@pytest.fixture
def server(monkeypatch):
    """Its model has the default model's preset."""
    preset = presets.preset_for(DEFAULT_MODEL)
    own = replace(preset, blend=preset.blend.model_copy(update={"model": WITH_PRESET}))
    monkeypatch.setattr("demur.gate.resolve.preset_for", {WITH_PRESET: own}.get)
    with StandIn(quiz_model) as server:
        yield server


@pytest.mark.parametrize(
    ("given", "gate"),
    [
        ({}, ("one-call", "blend", 0.5)),
        ({"max_needs": 2}, ("one-call", "blend", 0.5)),
        ({"threshold": 0}, ("one-call", "blend", 0)),
        ({"signal": "blend"}, ("one-call", "blend", 0.5)),
        ({"signal": "stated"}, ("one-call", "stated", 0.9)),
        ({"variant": "grounded"}, ("grounded", "blend", 0.5)),
        ({"variant": "one-call"}, ("one-call", "blend", 0.5)),
        ({"variant": "binary"}, ("binary", "stated", 1)),
        ({"model": "ollama:llama3"}, ("grounded", "stated", 0.9)),
    ],
)
def test_the_preset_gives_each_value_that_is_not_named(given, gate):
    resolved = resolve(Settings(**given), "recall")
    assert (resolved.spec.variant, resolved.spec.signal, resolved.threshold) == gate


def test_the_presets_decision_has_claims_and_takes_two_calls(server):
    decision = Demur(WITH_PRESET, base_url=server.url).ask("What is the code of box 3?")
    assert [claim.need for claim in decision.claims] == ["the label"]
    assert list(map(stage_of, server.prompts)) == ["one call", "direct"]


def evaluate(server, quiz, run, *flags):
    line = ["eval", quiz, "-o", run, "--model", WITH_PRESET, "--base-url", server.url, *flags]
    CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    rows = json.loads((run / "summary.json").read_text())["conditions"]
    return [row["condition"] for row in rows]


def test_several_models_are_compared_under_one_variant(server, tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 4)
    conditions = evaluate(server, quiz, tmp_path / "run", "--model", "openai:other")
    assert conditions == ["direct", "grounded"] * 2
