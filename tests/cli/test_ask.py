import json
import subprocess
import sys

import pytest

from tests.support.asking import RED
from tests.support.programs import free_port
from tests.support.quiz import run_demur, scripted
from tests.support.server import Raw, StandIn


def ask(*arguments, **replies):
    with StandIn(scripted(**replies)) as server:
        return run_demur("ask", *arguments, server=server)


def test_an_answer_comes_with_its_claims_and_reason():
    done = ask(
        RED, "--option", "Venus", "--option", "Mars", "--trace", answer="B", needs="1. colour"
    )
    assert (done.returncode, done.stdout) == (
        0,
        "B) Mars\n\n    95%  Mars looks red.\n\nAnswered: mean confidence 0.95 reaches 0.90.\n",
    )
    assert done.stderr.count("--- prompt") == done.stderr.count("--- reply") == 3


def test_an_abstention_shows_no_answer_and_no_control_character():
    done = ask(RED, claim="FACT: It is \x1b[2Jred.\nCONFIDENCE: 50")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "I don't know.")
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("claim", "outcome", "status"),
    [
        ("FACT: Red.\nCONFIDENCE: 95", "answered", 0),
        ("FACT: Red.\nCONFIDENCE: 50", "abstained", 0),
        ("FACT: Red.\nCONFIDENCE: not confident", "unparseable", 1),
        (Raw(400, {"error": {"message": "no"}}), "failed", 1),
    ],
)
def test_json_gives_the_decision_for_every_outcome(claim, outcome, status):
    done = ask(RED, "--json", claim=claim)
    assert (json.loads(done.stdout)["outcome"], done.returncode) == (outcome, status)


def test_a_context_file_is_quoted(tmp_path):
    (tmp_path / "notes.txt").write_text("Mars, the café said, looks red.", encoding="cp1252")
    claim = "QUOTE: the café said, looks red\nFACT: Mars looks red.\nCONFIDENCE: 95"
    done = ask(RED, "--context", tmp_path / "notes.txt", "--variant", "grounded", claim=claim)
    assert done.stdout.startswith("Mars\n")
    assert '"the café said, looks red"' in done.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([" "], "empty"),
        ([RED, "--option", "Mars"], "at least two"),
        ([RED, "--tau", "90"], "from 0 to 1"),
        ([RED, "--tau", "nan"], "from 0 to 1"),
        ([RED, "--keep", "most"], "--keep"),
        ([RED, "--max-needs", "0"], "--max-needs"),
        ([RED, "--context", "absent.txt"], "absent.txt"),
        ([RED, "--model", "gpt-5.5"], "provider:name"),
        ([RED, "--model", "openai:gpt-5.5"], "OPENAI_API_KEY"),
    ],
)
def test_wrong_input_gets_one_line(arguments, says):
    done = run_demur("ask", *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert says in done.stderr


def test_an_unreachable_server_gets_one_line():
    url = f"http://127.0.0.1:{free_port()}/v1"
    done = run_demur("ask", RED, env={"DEMUR_MODEL": "openai:quiz", "DEMUR_BASE_URL": url})
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert url in done.stderr


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_a_missing_extra_is_named():
    done = python(
        "import sys; sys.modules['torch'] = None; sys.argv = ['demur', 'ask', 'Why?'];"
        "from demur.cli.main import main; main()"
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "[local]" in done.stderr


def test_starting_loads_no_heavy_library():
    loaded = python("import sys, demur.cli.main; print(*sys.modules)").stdout.split()
    assert "typer" in loaded
    assert not {"pydantic", "numpy", "openai", "torch", "rich"} & set(loaded)


def test_doctor_reports_formats_tokens_and_saturation():
    def answer(prompt):
        return "B" if "B) " in prompt else "Answer: Mercury"

    with StandIn(scripted(answer=answer, check="Hm")) as server:
        done = run_demur("doctor", server=server)
    assert done.returncode == 1
    for line in (
        "format of choice: ok",
        "format of check: FAILED",
        "token probabilities: no",
        "try --signal agreement",
    ):
        assert line in done.stdout
