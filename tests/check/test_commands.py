"""`check`, `ask --answer`, and the path from labelled answers to a promise."""

import csv
import json

import pytest
from playwright.sync_api import expect

from demur import Demur, InputError, Policy
from tests.support.browser import tab
from tests.support.judging import TERMS, judge, labelled_rows, served_by, write_rows
from tests.support.quiz import run_demur
from tests.support.server import Raw, StandIn


@pytest.fixture(scope="module")
def server():
    with StandIn(judge) as server:
        yield server


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_ask_shows_which_sentence_failed_and_what_supports_the_other(server, tmp_path):
    (tmp_path / "terms.txt").write_text(TERMS)
    answer = ("--answer", "Refunds take five days. Postage is refunded.")
    done = run_demur("ask", "", *answer, "--context", tmp_path / "terms.txt", *served_by(server))
    assert 'terms.txt: "Refunds take five days."' in done.stdout
    assert "UNSUPPORTED    0%  Postage is refunded." in done.stdout
    assert "--context" in run_demur("ask", "", *answer).stderr


def test_a_file_is_checked_as_it_is_and_resumes_after_a_failure(tmp_path):
    passage = {"page_content": f"\r\n {TERMS}", "metadata": {"source": "terms.pdf", "page": 3}}
    answers = [" Refunds take five days.\r\n", "Postage is not refunded.", "Gifts cost $9.", ""]
    rows = [{"response": one, "retrieved_contexts": [passage]} for one in answers]
    rows.append({"response": answers[0], "retrieved_contexts": []})
    out = tmp_path / "out.jsonl"
    line = ("check", write_rows(tmp_path / "in.jsonl", rows), "-o", out, "--no-cache")
    refused = Raw(400, {"error": {"message": "content filter"}})
    with StandIn(lambda prompt, _: refused if "Gifts" in prompt else judge(prompt)) as server:
        assert run_demur(*line, *served_by(server)).returncode == 1
        server.respond, before = judge, server.count
        assert (run_demur(*line, *served_by(server)).returncode, server.count) == (0, before + 1)
    assert [(one["answer"], one["cause"]) for one in lines(out)] == [
        (answers[0], None),
        (answers[1], None),
        (None, "low_score"),
        (None, "nothing_to_check"),
        (None, "no_passages"),
    ]
    cited = lines(out)[0]["sentences"][0]["citations"][0]
    assert (cited["source"], cited["page"], cited["start"]) == ("terms.pdf", 3, 3)


def test_a_table_gets_its_sentences_as_text(server, tmp_path):
    (tmp_path / "in.csv").write_text(f"Answer;Context\n=Refunds take five days.;{TERMS}\n")
    line = ("check", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *served_by(server))
    assert "about 1 calls" in run_demur(*line, "--dry-run").stdout
    run_demur(*line)
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert row["sentences"] == "'=Refunds take five days. (1.00, supported, passage 1 at 0-23)"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"answer": None, "context": None}, "no passages"),
        ({"context": ...}, "--context-column"),
        ({"answer": ...}, "--answer-column"),
        ({"correct": True, "unsupported": [[0, 4]]}, "labelled supported"),
        ({"correct": False, "unsupported": [[0, 400]]}, "no span"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(row, message, server, tmp_path):
    row = {key: one for key, one in (next(labelled_rows(1, 1)) | row).items() if one is not ...}
    data = write_rows(tmp_path / "in.jsonl", [row])
    done = run_demur("eval", data, "--variant", "check", "-o", tmp_path / "run", *served_by(server))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_file_that_labels_some_answers_must_label_all(server, tmp_path):
    first, second = labelled_rows(2)
    done = evaluated(
        server, tmp_path / "run", [first, second | {"correct": None, "unsupported": None}]
    )
    assert (done.returncode, "no label" in done.stderr) == (2, True)


def test_a_bare_label_column_is_not_guessed_at(server, tmp_path):
    row = {"answer": "Refunds take five days.", "context": "Refunds take five days.", "label": 1}
    done = evaluated(server, tmp_path / "run", [row])
    assert "--gold-column" in done.stderr
    assert "1 answer awaits grading" in done.stdout


def evaluated(server, folder, rows, *flags):
    data = write_rows(folder.with_suffix(".jsonl"), rows)
    return run_demur("eval", data, "--variant", "check", "-o", folder, *served_by(server), *flags)


@pytest.mark.parametrize(
    "label",
    [
        lambda row: {"hallucinated": not row["correct"]},
        lambda row: {"unsupported": row["unsupported"]},
        lambda row: {"unsupported": [row["answer"][a:b] for a, b in row["unsupported"]]},
        lambda row: {"sentence_labels": [{"start": 0, "end": 5, "supported": row["correct"]}]},
    ],
)
def test_labels_are_read_whole_or_by_span(label, server, tmp_path):
    rows = [
        {key: row[key] for key in ("question", "context", "answer")} | label(row)
        for row in labelled_rows(3)
    ]
    evaluated(server, tmp_path / "run", rows)
    grades = {one["id"]: one["correct"] for one in lines(tmp_path / "run/records.jsonl")}
    assert grades == {"1": [False], "2": [True], "3": [True]}


def test_answers_to_one_question_count_once(server, tmp_path):
    evaluated(server, tmp_path / "run", labelled_rows(6, each=20))
    done = run_demur("calibrate", tmp_path / "run", "--max-risk", 0.1, "-o", tmp_path / "p.json")
    assert (done.returncode, "120 answers are to 6 questions" in done.stderr) == (1, True)


@pytest.fixture(scope="module")
def policy(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("promise")
    evaluated(server, folder / "run", labelled_rows(60, each=2), "--no-cache")
    run_demur("calibrate", folder / "run", "--max-risk", 0.1, "-o", folder / "policy.json")
    return folder / "policy.json"


def test_a_policy_certifies_only_what_it_measured(policy):
    promise = Policy.load(policy).promise
    assert "at most 10% of released answers hold an unsupported sentence" in promise
    assert ("like these 60 " in promise, "not the same as true" in promise) == (True, True)
    with Demur.from_policy(policy) as gate:
        english = gate.check("", "Refunds take five days.", [TERMS])
        chinese = gate.check("", "退款需要五天。", ["退款需要五天。"])
    assert [(one.outcome, one.certified) for one in (english, chinese)] == [
        ("answered", True),
        ("answered", False),
    ]
    for change in ({"trim": True}, {"verifier": "openai:other"}, {"threshold": 0.1}):
        with pytest.raises(InputError, match="would void"):
            Demur.from_policy(policy, **change)


def test_the_report_marks_sentences_and_tests_the_promise(policy, server, browser, tmp_path):
    rows = list(labelled_rows(30, start=50, each=2))
    rows[2]["answer"] += " <b>Bold</b> lies."
    evaluated(server, tmp_path / "run", rows)
    run_demur("report", tmp_path / "run", "--policy", policy, "-o", tmp_path / "out")
    (trial,) = json.loads((tmp_path / "out/summary.json").read_text())["policy"]
    assert (trial["questions"], trial["answered"], trial["wrong"]) == (40, 26, 0)
    # The 26 answers are to 13 questions, and none wrong in 13 allows 24.7%.
    assert trial["observed_high"] == pytest.approx(0.247, abs=0.001)
    address = (tmp_path / "out/report.html").as_uri()
    with tab(browser, address) as page:
        page.goto(address)
        page.get_by_label("Search").fill("lies")
        page.locator("summary").click()
        expect(page.locator(".answer mark")).to_have_text(
            ["Guests swim free.", "<b>Bold</b> lies."]
        )
        expect(page.locator(".answer .labelled")).to_have_text("Guests swim free.")


@pytest.mark.slow
def test_trimming_is_certified_only_on_labels_for_the_trimmed_text(server, tmp_path):
    rows, out = list(labelled_rows(30)), ("--max-risk", 0.2, "-o", tmp_path / "p.json")
    assert evaluated(server, tmp_path / "spans", rows, "--trim").returncode == 0
    run_demur("calibrate", tmp_path / "spans", *out)
    assert Policy.load(tmp_path / "p.json").evidence.answered == 30
    whole = [{key: row[key] for key in row if key != "unsupported"} for row in rows]
    waiting = "10 answers await grading. A redraft or a trimmed answer needs its own label"
    assert waiting in evaluated(server, tmp_path / "run", whole, "--trim").stdout
    labels = write_rows(tmp_path / "l.jsonl", [{"id": row["id"], "correct": True} for row in rows])
    done = run_demur("calibrate", tmp_path / "run", *out, "--labels", labels)
    assert (done.returncode, waiting in done.stderr) == (2, True)
    quoted = [
        {"id": r["id"], "answer": r["answer"].split(" Guests")[0], "correct": 1} for r in rows
    ]
    write_rows(labels, quoted)
    assert run_demur("calibrate", tmp_path / "run", *out, "--labels", labels).returncode == 0
