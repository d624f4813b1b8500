"""From a run to a policy to a gate that serves exactly what was certified."""

import json
import shutil

import pytest

from demur import Demur, InputError, OutOfReach, Policy, Question, calibrate
from tests.support.quiz import chance, quiz_model, quiz_rows, run_demur, stage_of, write_quiz
from tests.support.server import Raw, StandIn

SIZE = 500


class Service:
    """The quiz model, with vetoes and unreadable replies, which a test can make change."""

    change = None

    def __call__(self, prompt, body):
        question = prompt.rpartition("code of box ")[2][:4]
        if self.change == "temperature" and "temperature" in body:
            return Raw(
                400,
                {
                    "error": {
                        "message": "Unsupported parameter: 'temperature'",
                        "param": "temperature",
                    }
                },
            )
        reply = quiz_model(prompt, body)
        if stage_of(prompt) == "check" and chance(question) < 0.15:
            reply.text, reply.tokens = "CONTRADICTORY" if chance(question) < 0.1 else "Hm", []
        if self.change == "no tokens":
            reply.tokens = []
        if self.change == "flat tokens":
            reply.tokens = [(piece, 0, {}) for piece, _, _ in reply.tokens]
        reply.model = "quiz-2" if self.change == "model" else "quiz-1"
        return reply


@pytest.fixture(scope="module")
def service():
    return Service()


@pytest.fixture(scope="module")
def run(service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    with StandIn(service, record=False) as server:
        quiz = write_quiz(folder / "quiz.jsonl", SIZE)
        arguments = ("--variant", "adaptive", "--compare", "direct-tokens,verify", "--no-cache")
        assert (
            run_demur("eval", quiz, "-o", folder / "run", *arguments, server=server).returncode == 0
        )
        yield folder / "run"


@pytest.fixture(scope="module")
def policy(run):
    return calibrate(run, max_risk=0.15)


@pytest.mark.parametrize("how", [{}, {"signal": "direct-tokens"}, {"fit_blend": True}])
@pytest.mark.slow
def test_what_is_certified_is_what_is_served(run, how):
    policy = calibrate(run, max_risk=0.15, **how)
    rows = [
        row
        for row in quiz_rows(SIZE)
        if Question(row["question"]).fingerprint in policy.bound_to.calibrated_on
    ]
    with Demur.from_policy(policy, cache=False) as gate:
        decisions = gate.ask_many(row["question"] for row in rows)
    given = [
        (one.answer, row["gold"]) for one, row in zip(decisions, rows, strict=True) if one.answer
    ]
    served = (len(rows), len(given), sum(answer != gold for answer, gold in given))
    assert served == (policy.evidence.questions, policy.evidence.answered, policy.evidence.wrong)
    assert all(one.certified and one.threshold == policy.threshold for one in decisions)
    assert {"contradiction", "critical_claims"} <= {one.cause for one in decisions}


def test_a_blend_never_certifies_on_its_own_questions(run, tmp_path):
    bound = calibrate(run, max_risk=0.15, fit_blend=True).bound_to
    fitted, certified = set(bound.plan.arms[0].gate.blend.fitted_on), set(bound.calibrated_on)
    assert (len(fitted | certified), fitted & certified) == (SIZE, set())
    assert run_demur("blend", run, "-o", tmp_path / "blend.json").returncode == 0
    with pytest.raises(InputError, match="fitted on every question"):
        calibrate(run, max_risk=0.15, signal=str(tmp_path / "blend.json"))


@pytest.mark.parametrize(
    "setting",
    [
        {"threshold": 0.1},
        {"model": "openai:x"},
        {"variant": "grounded"},
        {"signal": "verify"},
        {"keep": 0},
        {"max_needs": 2},
        {"effort": "low"},
    ],
)
def test_a_setting_that_would_void_a_policy_is_named(policy, setting):
    (name,) = setting
    with pytest.raises(InputError, match=f"^{name} would void"):
        Demur.from_policy(policy, **setting)


def test_other_prompts_are_refused_and_equal_settings_are_not(policy, tmp_path):
    (tmp_path / "cosq_needs.v1.txt").write_text("{question_block}")
    with pytest.raises(InputError, match=r"^prompts would void"):
        Demur.from_policy(policy, prompts=tmp_path)
    with Demur.from_policy(policy, model="openai:quiz", variant="Adaptive", keep=0.4) as gate:
        assert gate.ask("What is the code of box 1?").certified


@pytest.mark.parametrize(
    "kind", [{"options": ("1001", "7")}, {"system": "Be brief."}, {"history": [("user", "Hi")]}]
)
def test_another_kind_of_request_is_gated_but_not_certified(policy, kind):
    with Demur.from_policy(policy) as gate:
        decision = gate.ask(Question("What is the code of box 1?", **kind))
    assert (decision.certified, decision.threshold) == (False, policy.threshold)
    assert decision.outcome in ("answered", "abstained")


@pytest.mark.parametrize(
    ("change", "says"), [("temperature", "refuses temperature"), ("model", "now serves quiz-2")]
)
def test_a_service_that_has_changed_releases_nothing(policy, service, monkeypatch, change, says):
    monkeypatch.setattr(service, "change", change)
    with Demur.from_policy(policy) as gate:
        decision = gate.ask("What is the code of box 1?")
    assert (decision.outcome, decision.certified, says in decision.reason) == (
        "failed",
        False,
        True,
    )


@pytest.mark.parametrize("change", [None, "no tokens"])
def test_a_signal_computed_in_another_way_is_not_certified(run, service, monkeypatch, change):
    policy = calibrate(run, max_risk=0.3, signal="verify")
    monkeypatch.setattr(service, "change", change)
    with Demur.from_policy(policy, cache=False) as gate:
        decisions = gate.ask_many(row["question"] for row in quiz_rows(8))
    scored = [decision for decision in decisions if decision.score is not None]
    assert {decision.certified for decision in scored} == {change is None}
    assert {"not certified" in " ".join(one.notes) for one in scored} == {change is not None}


def test_flat_probabilities_release_nothing_under_a_policy(run, service, monkeypatch):
    policy = calibrate(run, max_risk=0.3, signal="verify")
    monkeypatch.setattr(service, "change", "flat tokens")
    with Demur.from_policy(policy, cache=False) as gate:
        decisions = gate.ask_many(row["question"] for row in quiz_rows(8))
    assert "failed" in {decision.outcome for decision in decisions}
    assert {(decision.answer, decision.score) for decision in decisions} == {(None, None)}


def test_the_command_writes_a_policy_that_every_command_takes(run, tmp_path):
    policy, quiz = tmp_path / "policy.json", write_quiz(tmp_path / "new.jsonl", 5, start=900)
    done = run_demur("calibrate", run, "-o", policy, "--max-risk", 0.15)
    assert done.stdout.startswith("With 90% confidence, at most 15% of the answers given are wrong")
    assert "automatic grader" in done.stdout
    assert "Chosen" in policy.with_suffix(".svg").read_text()
    assert (
        run_demur("answer", quiz, "-o", tmp_path / "out.jsonl", "--policy", policy).returncode == 0
    )
    assert (tmp_path / "out.jsonl").read_text().replace(" ", "").count('"certified":true') == 5
    evaluated = run_demur("eval", quiz, "-o", tmp_path / "held-out", "--policy", policy)
    assert f"adaptive@{Policy.load(policy).threshold:.3g}" in evaluated.stdout


def test_a_target_out_of_reach_writes_no_policy(run, tmp_path):
    done = run_demur("calibrate", run, "-o", tmp_path / "policy.json", "--max-risk", 0.001)
    assert (done.returncode, (tmp_path / "policy.json").exists()) == (1, False)
    with pytest.raises(OutOfReach) as refusal:
        calibrate(run, max_risk=0.001)
    assert str(refusal.value) in done.stderr
    assert calibrate(run, max_risk=refusal.value.best_risk).evidence.answered > 0


def test_labels_override_grades(run, policy, tmp_path):
    (tmp_path / "labels.csv").write_text(
        "ID;Correct\n" + "".join(f"q{n};yes\n" for n in range(SIZE))
    )
    relabelled = calibrate(run, max_risk=0.15, labels=tmp_path / "labels.csv")
    assert (relabelled.evidence.wrong, relabelled.evidence.graded_by) == (0, "your labels")
    assert policy.evidence.wrong > 0
    (tmp_path / "labels.csv").write_text("id,correct\nq1,no\nnobody,no\n")
    with pytest.raises(InputError, match="nobody"):
        calibrate(run, max_risk=0.15, labels=tmp_path / "labels.csv")


def test_a_run_without_answers_below_its_threshold_is_refused(tmp_path):
    with StandIn(quiz_model) as server:
        run_demur(
            "eval",
            write_quiz(tmp_path / "q.jsonl", 3),
            "-o",
            tmp_path / "run",
            "--conditions",
            "paper",
            server=server,
        )
    for variant, says in (
        (None, "with variant"),
        ("grounded", "keep='tau'"),
        ("critical", "no answers below"),
    ):
        with pytest.raises(InputError, match=says):
            calibrate(tmp_path / "run", max_risk=0.5, variant=variant)


def test_bare_scores_give_a_policy_that_is_bound_to_nothing(tmp_path):
    (tmp_path / "s.csv").write_text(
        "Day;Score;Correct\n" + "Mo;0,9;yes\n" * 60 + "Mo;0,2;no\n" * 30 + "Mo;;\n" * 10
    )
    done = run_demur("calibrate", tmp_path / "s.csv", "-o", tmp_path / "p.json", "--max-risk", 0.1)
    assert "bound to nothing" in done.stdout
    assert "about 60%" in done.stdout
    with (
        StandIn(quiz_model) as server,
        Demur.from_policy(tmp_path / "p.json", model="openai:q", base_url=server.url) as gate,
    ):
        decision = gate.ask("What is the code of box 1?")
    assert (decision.threshold, decision.certified) == (0.9, False)


@pytest.mark.parametrize(
    ("target", "threshold", "says"),
    [
        ({"max_hr": 0.2}, 0.5, "20% of all questions"),
        ({"wrong_cost": 10, "referral_cost": 1}, 0.9, "costs at most"),
        ({"wrong_cost": 1.5, "referral_cost": 1}, 0.5, "costs at most"),
    ],
)
def test_the_other_targets(target, threshold, says):
    scores = [0.9] * 200 + [0.5] * 100 + [0.1] * 100
    policy = calibrate(scores, [True] * 250 + [False] * 150, **target)
    assert (policy.threshold, says in policy.promise) == (threshold, True)


def test_newer_formats_are_refused(run, policy, tmp_path):
    policy.save(tmp_path / "policy.json")
    shutil.copytree(run, tmp_path / "run")
    for file in (tmp_path / "policy.json", tmp_path / "run/manifest.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade demur"):
        Demur.from_policy(tmp_path / "policy.json")
    with pytest.raises(InputError, match="upgrade demur"):
        calibrate(tmp_path / "run", max_risk=0.2)
