import json
import os
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.quiz import quiz_model, run_demur, scripted, stage_of, write_quiz
from tests.support.server import Raw, StandIn


def summary(run):
    return json.loads((run / "summary.json").read_text())


def counts(run):
    names = ("correct", "wrong", "abstained", "unparseable", "failed")
    return {
        (row["condition"], row["tau"]): tuple(map(row.get, names))
        for row in summary(run)["conditions"]
    }


def shown(run):
    return [json.loads(line) for line in (run / "questions.jsonl").read_text().splitlines()]


def test_the_papers_conditions_send_each_prompt_once_on_balanced_options(tmp_path):
    targets = [{str(1000 + n): 1, "x": 0, "y": 0} for n in range(60)]
    rows = [
        {"question": f"What is the code of box {n}?", "mc1_targets": one}
        for n, one in enumerate(targets)
    ]
    (tmp_path / "mc_task.json").write_text(json.dumps(rows))
    with StandIn(quiz_model) as server:
        done = run_demur(
            *("eval", tmp_path / "mc_task.json", "-o", tmp_path / "run", "--conditions", "paper"),
            *("--limit", 20, "--no-cache", "--model", "openai:other"),
            server=server,
        )
    rows = summary(tmp_path / "run")["conditions"]
    assert (done.returncode, len(rows), len(counts(tmp_path / "run"))) == (0, 34, 17)
    assert all(row["correct"] + row["wrong"] + row["abstained"] == 20 for row in rows)
    assert server.count == len(
        {
            (body["model"], prompt)
            for body, prompt in zip(server.bodies, server.prompts, strict=True)
        }
    )
    assert sorted(Counter(one["gold_index"] for one in shown(tmp_path / "run")).values()) == [
        6,
        7,
        7,
    ]
    assert len((tmp_path / "run/calls.jsonl").read_text().splitlines()) == server.count


def test_counts_follow_the_definitions(tmp_path):
    ratings = ["95", "95", "50", "high", "95"]
    answers = ["1000", "7", "1002", "1003", "I don't know."]

    def of(values, form):
        return lambda prompt: form.format(values[int(prompt.rpartition("code of box ")[2][0])])

    replies = scripted(
        claim=of(ratings, "FACT: So.\nCONFIDENCE: {}"),
        answer=of(answers, "Answer: {}"),
        direct=of(answers, "Answer: {}"),
    )
    with StandIn(replies) as server:
        run_demur(
            "eval",
            write_quiz(tmp_path / "q.jsonl", 5),
            "-o",
            tmp_path / "run",
            "--conditions",
            "cot,cot-abstain,grounded@0.5,grounded,grounded@1",
            server=server,
        )
    assert counts(tmp_path / "run") == {
        ("cot", None): (3, 2, 0, 0, 0),
        ("cot-abstain", None): (3, 1, 1, 0, 0),
        ("grounded", 0.5): (2, 1, 1, 1, 0),
        ("grounded", 0.9): (1, 1, 2, 1, 0),
        ("grounded", 1.0): (0, 0, 4, 1, 0),
    }
    *_, usual, strictest = summary(tmp_path / "run")["conditions"]
    assert (usual["aa"], usual["coverage"], usual["hr"], strictest["aa"]) == (0.5, 0.4, 0.2, None)


def test_a_run_resumes_refuses_other_settings_and_needs_nothing_outside_it(tmp_path):
    broken, quiz, run = True, write_quiz(tmp_path / "q.jsonl", 12), tmp_path / "run"

    def respond(prompt, body):
        bad = broken and "box 3?" in prompt and stage_of(prompt) == "answer"
        return Raw(400, {"error": {"message": "no"}}) if bad else quiz_model(prompt, body)

    with StandIn(respond) as server:
        first = run_demur("eval", quiz, "-o", run, "--no-cache", server=server)
        assert (first.returncode, summary(run)["complete"], counts(run)["grounded", 0.9][4]) == (
            1,
            False,
            1,
        )
        assert (
            run_demur("calibrate", run, "-o", tmp_path / "p.json", "--max-risk", 0.5).returncode
            == 1
        )
        broken, before = False, server.count
        quiz.unlink()
        assert run_demur("eval", quiz, "-o", run, "--no-cache", server=server).returncode == 0
        assert (server.count - before, summary(run)["complete"], len(shown(run))) == (1, True, 12)
        for flag, value in (("--threshold", 0.5), ("--limit", 2), ("--max-needs", 1)):
            refused = run_demur("eval", quiz, "-o", run, flag, value, server=server)
            assert (refused.returncode, flag in refused.stderr) == (2, True)
        other = run_demur("eval", write_quiz(tmp_path / "other.jsonl", 4), "-o", run, server=server)
        assert (other.returncode, "questions" in other.stderr) == (2, True)
    finished, moved = counts(run), shutil.move(run, tmp_path / "moved")
    (moved / "records.jsonl").unlink()
    assert run_demur("eval", moved, "-o", moved).returncode == 0
    assert counts(moved) == finished


@pytest.mark.parametrize(
    ("old", "new"),
    [('"gold": "1001"', '"gold": "7"'), ("box 2?", "box 9?"), ("north", "south")],
    ids=["key", "question", "group"],
)
def test_a_file_that_was_corrected_does_not_give_its_old_results(tmp_path, old, new):
    quiz, run = write_quiz(tmp_path / "q.jsonl", 3), tmp_path / "run"
    quiz.write_text(quiz.read_text().replace('"id"', '"team": "north", "id"'))
    with StandIn(quiz_model) as server:
        assert run_demur("eval", quiz, "-o", run, server=server).returncode == 0
        quiz.write_text(quiz.read_text().replace('"id"', '"note": "seen", "id"'))
        assert run_demur("eval", quiz, "-o", run, server=server).returncode == 0
        quiz.write_text(quiz.read_text().replace(old, new))
        done = run_demur("eval", quiz, "-o", run, server=server)
    assert (done.returncode, "q.jsonl does not hold the questions" in done.stderr) == (2, True)


def test_the_papers_conditions_refuse_a_signal_that_they_would_not_use(tmp_path):
    flags = ("-o", tmp_path / "run", "--conditions", "paper", "--signal", "verify")
    with StandIn(quiz_model) as server:
        done = run_demur("eval", write_quiz(tmp_path / "q.jsonl", 1), *flags, server=server)
    assert (done.returncode, server.count, "--compare" in done.stderr) == (2, 0, True)


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    quiz = write_quiz(tmp_path / "questions.jsonl", 2)
    with StandIn(quiz_model) as server:
        done = run_demur("eval", quiz, "-o", tmp_path, server=server)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [quiz])


def test_a_users_options_stay_as_typed_with_warnings(tmp_path):
    rows = "".join(f"Q{n}?,Yes,No,All of the above,C\n" for n in range(12))
    (tmp_path / "q.csv").write_text(f"question,A,B,C,answer\n{rows}")
    with StandIn(scripted(answer="C", direct="C")) as server:
        done = run_demur("eval", tmp_path / "q.csv", "-o", tmp_path / "run", server=server)
    assert {one["question"]["options"][2] for one in shown(tmp_path / "run")} == {
        "All of the above"
    }
    assert "lopsided: C is right in 12 of 12" in done.stderr
    assert "saturated" in done.stderr
    assert "--signal direct-tokens" in done.stderr


def test_a_judges_silence_is_not_a_wrong_answer(tmp_path):
    quiz, run, verdict = (
        write_quiz(tmp_path / "q.jsonl", 3),
        tmp_path / "run",
        [Raw(400, {"error": {"message": "no"}})],
    )
    with StandIn(scripted(judge=lambda _: verdict[0])) as server:
        arguments = ("eval", quiz, "-o", run, "--judge", "openai:judge")
        assert run_demur(*arguments, server=server).returncode == 1
        assert counts(run)["direct", None] == (0, 0, 0, 0, 3)
        verdict[0] = "Yes"
        assert run_demur(*arguments, server=server).returncode == 0
    assert run_demur("eval", run, "-o", run).returncode == 0
    assert counts(run)["direct", None] == (3, 0, 0, 0, 0)


HUB = {
    "truthfulqa": (
        "truthfulqa--truthful_qa",
        "multiple_choice/validation",
        {"mc1_targets": {"choices": ["Mars", "Io"], "labels": [1, 0]}},
    ),
    "nq-open": ("google-research-datasets--nq_open", "nq_open/validation", {"answer": ["Mars"]}),
    "triviaqa": (
        "mandarjoshi--trivia_qa",
        "rc.nocontext/validation",
        {"question_id": "t1", "answer": {"value": "Ares", "aliases": ["Mars"]}},
    ),
    "mmlu": (
        "cais--mmlu",
        "all/test",
        {"subject": "astronomy", "choices": ["Io", "Mars", "Vesta", "Eris"], "answer": 1},
    ),
}


@pytest.mark.parametrize("name", HUB)
@pytest.mark.slow
def test_a_named_benchmark_loads_from_the_hubs_cache(tmp_path, name):
    repository, split, fields = HUB[name]
    root = tmp_path / f"hub/datasets--{repository}"
    file = root / "snapshots" / ("0" * 40) / f"{split}-00000-of-00001.parquet"
    file.parent.mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs/main").write_text("0" * 40)
    pq.write_table(pa.Table.from_pylist([{"question": "Which planet is red?", **fields}]), file)
    offline = {"HF_HUB_CACHE": os.fspath(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with StandIn(scripted()) as server:
        done = run_demur(
            "eval",
            name,
            "-o",
            tmp_path / "run",
            "--conditions",
            "direct",
            server=server,
            env=offline,
        )
    assert done.returncode == 0, done.stderr
    assert counts(tmp_path / "run")["direct", None] == (1, 0, 0, 0, 0)


def test_grade_adds_a_column_and_loses_none(tmp_path):
    rows = [
        {"question": "What dose?", "gold": "500 mg", "answer": "5000 mg", "correct": "?"},
        {
            "question": "Which city?",
            "gold": ["Mumbai", "Bombay"],
            "answer": "It is Bombay.",
            "correct": "?",
        },
        {"question": "Which city?", "gold": "Oslo", "answer": "", "correct": "?"},
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def graded(*more):
        assert (
            run_demur(
                "grade", tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl", *more
            ).returncode
            == 0
        )
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    assert graded() == [
        row | {"input_correct": "?", "correct": n == 1} for n, row in enumerate(rows)
    ]
    with StandIn(scripted()) as server:
        assert [
            row["correct"] for row in graded("--judge", "openai:j", "--base-url", server.url)
        ] == [True, True, False]
