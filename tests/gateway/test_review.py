import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.calibration.calibrate import calibrate
from demur.core.decision import Decision
from demur.core.question import Question
from demur.desk.list_routes import PAGE_SIZE
from demur.desk.monitor import WINDOW
from demur.evaluation.runs.folder import load_run
from tests.gateway.serving import SURE, UNSURE, write_policy
from tests.support.quiz import run_demur, scripted


def mark(gateway, decision, correct, **more):
    return gateway.review(f"audit/{decision['id']}", reviewer="Ada", correct=correct, **more)


def export(gateway, folder):
    zipfile.ZipFile(io.BytesIO(gateway.review("gates/demur/export").content)).extractall(folder)
    (run,) = folder.iterdir()
    return run


def test_of_reviewers_who_answer_at_once_one_wins_and_only_they_can_change_it(gateway):
    gateway.decide(SURE)
    id = gateway.decide(UNSURE).json()["id"]
    assert [entry["decision"]["id"] for entry in gateway.waiting("queue")] == [id]
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda n: gateway.review(f"queue/{id}", reviewer=n, answer=n), "abcdefgh")
        )
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    (winner,) = [reply.json()["review"] for reply in replies if reply.is_success]
    assert gateway.http.get(f"/v1/decisions/{id}").json()["review"] == winner
    assert gateway.waiting("queue") == []

    def dismiss(reviewer, replace):
        return gateway.review(f"queue/{id}", reviewer=reviewer, answer=None, replace=replace)

    assert dismiss("z", True).status_code == dismiss(winner["reviewer"], False).status_code == 409
    assert dismiss(winner["reviewer"], True).json()["review"]["status"] == "dismissed"


def test_the_queue_comes_in_pages_and_its_labels_estimate_nothing(serve):
    gateway = serve(audit_share=0)
    decisions = [gateway.decide(f"{UNSURE} ({n})").json() for n in range(PAGE_SIZE + 1)]
    first = gateway.review("queue").json()
    rest = gateway.review(f"queue?past={first['entries'][-1]['number']}").json()
    assert (first["more"], rest["more"]) == (True, False)
    assert [entry["decision"] for entry in first["entries"] + rest["entries"]] == decisions
    gateway.review(f"queue/{decisions[0]['id']}", reviewer="Ada", answer="Mars").raise_for_status()
    assert mark(gateway, decisions[0], True).status_code == 404
    assert gateway.review("gates/demur").json()["estimate"] is None
    assert gateway.review("gates/demur/export").status_code == 409


def test_the_audit_takes_its_share_whatever_the_outcome(serve, monkeypatch):
    monkeypatch.setattr("demur.gateway.service.random", random.Random(1))
    gateway, same = serve(audit_share=0.3), random.Random(1)
    decisions = [gateway.decide((SURE, UNSURE)[n % 2]).json() for n in range(12)]
    sample = gateway.waiting("audit")
    assert [entry["decision"] for entry in sample] == [d for d in decisions if same.random() < 0.3]
    assert {(e["decision"]["answer"], e["candidate"]) for e in sample} == {
        ("Mars", "Mars"),
        (None, "Mars"),
    }


def test_marks_count_and_export_only_up_to_the_first_unmarked_item(gateway, upstream, tmp_path):
    first, withheld = gateway.decide(SURE).json(), gateway.decide(UNSURE).json()
    choice = gateway.decide(SURE, options=["Venus", "Mars"]).json()
    upstream.respond, usual = scripted(claim="FACT: No idea.\nCONFIDENCE: 5"), upstream.respond
    vetoed = gateway.decide(SURE).json()
    upstream.respond = usual
    _skipped, beyond = gateway.decide(SURE).json(), gateway.decide(SURE).json()
    mark(gateway, first, True)
    mark(gateway, withheld, False, answer="Pluto")
    mark(gateway, choice, False, answer="Venus")
    mark(gateway, beyond, False)

    overview = gateway.review("gates/demur").json()
    assert overview["counted"] == {"questions": 4, "answered": 2, "wrong": 1}
    assert (overview["sampled"], overview["unmarked"], overview["coverage"]) == (6, 1, 4 / 6)
    run = load_run(export(gateway, tmp_path / "out"))
    assert list(run.questions) == [one["id"] for one in (first, withheld, choice, vetoed)]
    assert [shown.gold_text for shown in run.questions.values()] == ["Mars", "Pluto", "Venus", ""]
    assert [record.correct for record in run.records.values()] == [[True], [False], [False], [None]]
    assert (run.unfinished, run.graded_by) == (0, "Ada in the gateway's audit")
    assert json.loads((run.folder / "summary.json").read_text())["audit_left_out"] == 2


@pytest.mark.slow
def test_an_export_is_reported_and_calibrated_into_a_policy_that_serves(serve, tmp_path):
    gateway = serve()
    for n in range(24):
        mark(gateway, gateway.decide(f"{SURE if n % 4 else UNSURE} ({n})").json(), bool(n % 4))
    folder = export(gateway, tmp_path / "out")
    policy = calibrate(folder, max_risk=0.2)
    assert (policy.threshold, policy.evidence.answered) == (0.95, 18)
    policy.save(tmp_path / "new.json")
    renewed = serve(policies=(str(tmp_path / "new.json"),))
    assert renewed.chat(SURE).demur["certified"]
    gates = renewed.review("state").json()["gates"]
    assert [(gate["served"], gate["queued"]) for gate in gates] == [
        (True, 0),
        (True, 0),
        (False, 6),
    ]

    assert run_demur("report", folder, "-o", tmp_path / "report").returncode == 0
    conditions = json.loads((tmp_path / "report" / "summary.json").read_text())["conditions"]
    assert [(c["correct"], c["wrong"], c["abstained"]) for c in conditions] == [(18, 0, 6)]


def test_the_overview_warns_of_a_broken_promise_and_of_drift(serve, upstream, tmp_path):
    gateway = serve(policies=(write_policy(tmp_path / "desk.json", upstream),))
    store, ledger = gateway.service.store, gateway.service.gates.named("desk").ledger

    def warnings_after(name, scores):
        for n, score in enumerate(scores):
            outcome = "answered" if score >= 0.9 else "abstained"
            decision = Decision(
                id=f"{name}{n}", question=SURE, outcome=outcome, score=score, reason=""
            )
            stored = store.add(ledger, Question(SURE), decision, None)
        stored.result()
        return {w["kind"]: w["message"] for w in gateway.review("gates/desk").json()["warnings"]}

    assert warnings_after("usual", [0.95, 0.95, 0.95, 0.95, 0.5] * (2 * WINDOW // 5)) == {}
    shifted = [0.99, 0.99, 0.99, 0.99, 0.5] * (WINDOW // 5)
    assert warnings_after("begun", shifted[1:]) == {}
    assert "questions, the scores are unlike" in warnings_after("whole", shifted[:1])["drift"]
    assert "0% were answered, against 80%" in warnings_after("low", [0.5] * WINDOW)["drift"]
    for _ in range(4):
        mark(gateway, gateway.decide(SURE).json(), False)
    assert "4 of them wrongly" in warnings_after("next", [0.5])["broken"]
