import json

import pytest

from demur.core.blend import Blend, Coefficient, Formula
from demur.core.plan import Arm
from demur.core.question import QuestionKind
from demur.errors import InputError
from demur.evaluation.runs.folder import load_run
from demur.gate.policy import Binding, Evidence, Policy
from demur.report.write import write_report
from tests.report.made_runs import (
    DIRECT,
    GATE,
    TEN,
    chapters,
    make_run,
    opening,
    questions,
    rows,
    spec,
    with_model,
)
from tests.support.quiz import quiz_model, run_demur, write_quiz
from tests.support.server import StandIn

PRINTS = [one.question.fingerprint for one in questions(10)]


def policy_for(run, *, seen=PRINTS[:2], gate=GATE.gate, kind=None, **promise):
    (plan,) = load_run(run).manifest.plans
    promise = {"measure": "risk", "bound": 0.3} | promise
    return Policy(
        threshold=0.8,
        promise="Few are wrong.",
        evidence=Evidence(
            confidence=0.9, graded_by="us", questions=2, answered=1, wrong=0, **promise
        ),
        bound_to=Binding(
            plan=with_model(
                [Arm(gate=gate, taus=[None])],
                plan.gate.model_dump(include={"identities", "templates"}),
            ),
            kinds=[kind or QuestionKind()],
            calibrated_on=seen,
        ),
    )


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run")


@pytest.mark.parametrize(
    ("promise", "observed", "verdict"),
    [
        ({}, 1 / 5, "within the promise"),
        ({"measure": "hr", "bound": 0.1}, 1 / 8, "by no more than chance allows"),
        ({"bound": 0.001}, 1 / 5, "by more than chance allows"),
        ({"measure": "cost", "wrong_cost": 10, "referral_cost": 2}, 16 / 8, "above the promise"),
    ],
)
def test_a_promise_is_tested_on_held_out_questions(run, promise, observed, verdict):
    (chapter,) = chapters(run, policy=policy_for(run, **promise))
    (row,) = rows(chapter, "policy")
    assert (row["questions"], row["answered"], row["wrong"]) == (8, 5, 1)
    assert row["observed"] == pytest.approx(observed)
    assert opening(chapter).endswith(f"{verdict}.")


def test_a_blend_s_own_questions_are_not_held_out(run):
    formula = Formula(intercept=0, terms={"stated": Coefficient(weight=1, centre=0)})
    blend = Blend(model="openai:a", formulas={"open": formula}, fitted_on=PRINTS[2:5])
    policy = policy_for(run, gate=spec(signal="blend", blend=blend))
    assert rows(chapters(run, policy=policy)[0], "policy")[0]["questions"] == 5


@pytest.mark.parametrize("how", [{"seen": PRINTS}, {"kind": QuestionKind(multiple_choice=True)}])
def test_with_nothing_held_out_there_is_no_result(run, how):
    (chapter,) = chapters(run, policy=policy_for(run, **how))
    assert rows(chapter, "policy") == []
    assert "The policy is untested here" in opening(chapter)


def test_a_run_made_under_a_policy_tests_it_unasked(run, tmp_path):
    (chapter,) = chapters(make_run(tmp_path / "under", policy=policy_for(run)))
    assert rows(chapter, "policy")[0]["questions"] == 8
    assert "calibrated on 2 of these 10" in chapter.cautions[0]


def _with_gate(**changes):
    return {"arms": [DIRECT, GATE.model_copy(update=changes)]}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"model": "openai:b"}, "no results of openai:a"),
        ({"templates": {"direct_open": "Say: {question_block}"}}, "other prompts"),
        (_with_gate(gate=spec(keep=0.6)), "another --keep"),
        (_with_gate(gate=spec(max_needs=2)), "another --max-needs"),
        (_with_gate(gate=spec(variant="critical")), "another --variant"),
        (_with_gate(always_answer=False), "no answers below its own thresholds"),
    ],
)
def test_a_run_with_other_settings_is_refused(run, tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        chapters(make_run(tmp_path / "other", TEN, **other), policy=policy_for(run))


def test_a_signal_that_was_not_recorded_is_refused(run):
    with pytest.raises(InputError, match="no record of the signal agreement"):
        chapters(run, policy=policy_for(run, gate=spec(signal="agreement")))


def test_a_policy_bound_to_nothing_is_refused(run, tmp_path):
    policy_for(run).model_copy(update={"bound_to": None}).save(tmp_path / "policy.json")
    with pytest.raises(InputError, match="bound to nothing"):
        write_report([run], tmp_path / "out", policy=tmp_path / "policy.json")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_report_agrees_with_serving_the_policy(tmp_path):
    from demur.calibration.calibrate import calibrate

    policy, served, out = tmp_path / "policy.json", tmp_path / "served", tmp_path / "out"
    with StandIn(quiz_model) as server:
        first = write_quiz(tmp_path / "first.jsonl", 100)
        assert run_demur("eval", first, "-o", tmp_path / "run", server=server).returncode == 0
        calibrate(tmp_path / "run", max_risk=0.15).save(policy)
        later = write_quiz(tmp_path / "later.jsonl", 30, start=100)
        assert run_demur("eval", later, "-o", served, "--policy", policy).returncode == 0
    write_report([served], out, policy=policy)
    gate = json.loads((served / "summary.json").read_text())["conditions"][-1]
    (row,) = json.loads((out / "summary.json").read_text())["policy"]
    assert (row["questions"], row["wrong"]) == (30, gate["wrong"])
    assert 0 < row["coverage"] == gate["coverage"] < 1
    assert "Promised at most" in (out / "policy.svg").read_text()
