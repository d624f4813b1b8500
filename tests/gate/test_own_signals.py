"""A user's own signal: scored, compared, blended and certified, from Python and by entry point."""

import csv
import importlib
import json

import numpy as np
import pytest

from demur import Demur, InputError, Named, Policy, calibrate
from tests.support.asking import PLANETS, RED, decide
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import StandIn

BOX = "What is the code of box 1?"
PLUGIN = """
def four_digits(candidate):
    return {high} if len(candidate.answer) == 4 else 0.1
"""


def four_digits(candidate):
    return 0.9 if len(candidate.answer) == 4 else 0.1


def test_a_signal_is_given_the_candidate_and_is_the_score():
    seen = []

    async def mine(candidate):
        seen.append(
            (candidate.question.text, candidate.answer, candidate.label, len(candidate.claims))
        )
        return np.float32(0.25)

    decision, _ = decide(scripted(answer="B"), options=PLANETS, signal=mine)
    assert (decision.reason, seen) == (
        "the signal mine 0.25 is below 0.90",
        [(RED, "Mars", "B", 2)],
    )


@pytest.mark.parametrize(
    "value", [None, "0.9", 1.5, -0.1, float("nan"), np.ones(2), 10**400, KeyError()]
)
def test_a_signal_that_gives_no_number_from_0_to_1_releases_nothing(value):
    def mine(candidate):
        if isinstance(value, Exception):
            raise value
        return value

    decision, _ = decide(scripted(), signal=mine, threshold=0)
    assert (decision.outcome, decision.answer, decision.score) == ("failed", None, None)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"signal": lambda candidate: 1}, "define it with def"),
        ({"signal": Named("stated", four_digits)}, "already uses"),
        ({"signal": "four_digits"}, "no signal is named"),
        ({"signals": four_digits}, "takes a list"),
        ({"signals": [four_digits, Named("four_digits", lambda candidate: 1)]}, "two signals"),
    ],
)
def test_a_signal_needs_a_name_of_its_own(settings, says):
    with pytest.raises(InputError, match=says):
        Demur(str.upper, **settings)


@pytest.fixture
def server():
    with StandIn(quiz_model, record=False) as running:
        yield running


@pytest.mark.parametrize("how", [{"signal": four_digits}, {"fit_blend": True}])
@pytest.mark.slow
def test_a_signal_is_compared_blended_and_certified_in_python(server, tmp_path, how):
    gate = Demur("openai:quiz", base_url=server.url, signals=[four_digits])
    evaluation = gate.evaluate(write_quiz(tmp_path / "quiz.jsonl", 200), tmp_path / "run")
    assert evaluation.auroc["stated"] < evaluation.auroc["four_digits"] == 1
    calibrate(evaluation.run, max_risk=0.05, **how).save(tmp_path / "policy.json")
    policy = Policy.load(tmp_path / "policy.json")
    decision = Demur.from_policy(policy, signals=[four_digits]).ask(BOX)
    assert (decision.certified, decision.answer) == (True, "1001")
    assert "four_digits" in [signal.name for signal in decision.signals]
    impostor = Named("four_digits", lambda candidate: 1)
    with pytest.raises(InputError, match="pass it in signals"):
        Demur.from_policy(policy)
    with pytest.raises(InputError, match="another function"):
        Demur.from_policy(policy, signals=[impostor])
    with pytest.raises(InputError, match="another function"):
        calibrate(evaluation.run, max_risk=0.05, signal=impostor)


@pytest.mark.slow
def test_an_installed_signal_works_in_every_command(server, tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(PLUGIN.format(high=0.9))
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[demur.signals]\nfour_digits = acme:four_digits\nbroken = acme:missing\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    data = write_quiz(tmp_path / "quiz.jsonl", 120)
    for arguments, on in [
        (("eval", data, "-o", "run", "--compare", "four_digits"), server),
        (("eval", "run", "-o", "run"), None),
        (("blend", "run", "-o", "blend.json"), None),
        (("ask", BOX, "--signal", "blend.json"), server),
        (("calibrate", "run", "-o", "p.json", "--max-risk", 0.1, "--signal", "four_digits"), None),
        (("report", "run", "-o", "report", "--policy", "p.json"), None),
    ]:
        done = run_demur(*arguments, server=on)
        assert done.returncode == 0, done.stderr
    with next((tmp_path / "report").rglob("signals.csv")).open(encoding="utf-8-sig") as table:
        assert {row["signal"]: float(row["auroc"]) for row in csv.DictReader(table)}[
            "four_digits"
        ] == 1
    decision = json.loads(run_demur("ask", BOX, "--policy", "p.json", "--json").stdout)
    assert (decision["certified"], decision["score"]) == (True, 0.9)
    monkeypatch.syspath_prepend(tmp_path)
    same = importlib.import_module("acme").four_digits
    assert Demur.from_policy("p.json", signals=[same]).ask(BOX).certified
    assert "AttributeError" in run_demur("ask", BOX, "--signal", "broken", server=server).stderr
    (tmp_path / "acme.py").write_text(PLUGIN.format(high=0.95))
    assert "another function" in run_demur("ask", BOX, "--policy", "p.json").stderr
