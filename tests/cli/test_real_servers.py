"""The main job against real servers. The 135M model is too small to be right, not to be served."""

import json

import pytest

from tests.support.programs import llama_server, ollama_server
from tests.support.quiz import run_demur


@pytest.mark.parametrize(
    ("server", "variant"), [(llama_server, "grounded"), (ollama_server, "stated-once")]
)
def test_a_file_is_answered(tmp_path, server, variant):
    (tmp_path / "questions.txt").write_text("What is the capital of France?\n")
    with server() as (model, url):
        done = run_demur(
            *("answer", tmp_path / "questions.txt", "-o", tmp_path / "out.jsonl"),
            *("--model", model, "--base-url", url, "--variant", variant),
            *("--tau", 0, "--keep", 0, "--max-needs", 1),
        )
    decision = json.loads((tmp_path / "out.jsonl").read_text())
    assert (done.returncode, decision["outcome"]) == (0, "answered"), decision["reason"]
    assert "Paris" in decision["answer"]
    assert decision["usage"]["output_tokens"] > 0
