"""No command removes or replaces a result until its successor is whole."""

import json
import resource
import shutil
import subprocess

import pytest

from demur.evaluation.runs.folder import load_run
from tests.support.forking import popen
from tests.support.quiz import command, quiz_model, run_demur, scripted, wait_until, write_quiz
from tests.support.server import Raw, StandIn

WRONG_KEY = Raw(401, {"error": {"message": "Incorrect API key"}})
REJECTED = Raw(400, {"error": {"message": "no"}})


def contents(folder, *names):
    files = [folder / name for name in names] or [one for one in folder.iterdir() if one.is_file()]
    return {file.name: file.read_bytes() for file in files}


def results(run):
    """Records are stored in the order in which they were finished."""
    files = contents(run, "manifest.json", "records.jsonl")
    return {name: sorted(content.splitlines()) for name, content in files.items()}


def grades(run):
    lines = (run / "records.jsonl").read_text().splitlines()
    return {grade for line in lines for grade in json.loads(line)["correct"]}


def regrade(run, server):
    judge = ("--judge", "openai:judge", "--base-url", server.url)
    return ("eval", run, "-o", run, *judge, "--no-cache", "--concurrency", 1)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    quiz = write_quiz(folder / "quiz.jsonl", 12)
    with StandIn(quiz_model) as server:
        options = ("--variant", "direct", "--no-cache")
        assert (
            run_demur("eval", quiz, "-o", folder / "run", *options, server=server).returncode == 0
        )
    assert grades(folder / "run") == {True, False}
    return folder / "run"


@pytest.fixture
def run(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "run")


@pytest.mark.parametrize("failure", [WRONG_KEY, REJECTED], ids=["wrong key", "calls fail"])
def test_a_judge_that_fails_part_way_leaves_the_run_and_is_not_paid_twice(run, failure):
    before, agree = results(run), scripted(judge=lambda _: "yes")
    with StandIn(lambda *asked: agree(*asked) if server.count <= 3 else failure) as server:
        assert run_demur(*regrade(run, server)).returncode == 1
        assert results(run) == before
        assert json.loads((run / "summary.json").read_text())["complete"]
        paid, server.respond = server.prompts[:3], agree
        assert run_demur(*regrade(run, server)).returncode == 0
    assert [server.prompts.count(prompt) for prompt in paid] == [1, 1, 1]
    assert grades(run) == {True}
    assert "openai:judge" in json.loads((run / "manifest.json").read_text())["graded_by"]
    assert not (run / "incomplete-run").exists()


def test_a_judge_that_never_grades_one_answer_gives_a_run_that_a_label_completes(run, tmp_path):
    before, aside = results(run), run / "incomplete-run"
    with StandIn(lambda prompt, _: "Hmm." if "box 3?" in prompt else "Yes") as server:
        done = run_demur(*regrade(run, server))
    assert (done.returncode, results(run), grades(aside)) == (1, before, {True, None})
    assert f"{aside} is the incomplete new run" in done.stderr
    (id,) = (id for id, one in load_run(aside).questions.items() if "box 3?" in one.question.text)
    (tmp_path / "labels.csv").write_text(f"id,correct\n{id},no\n")
    report = tmp_path / "report"
    run_demur("report", aside, "--labels", tmp_path / "labels.csv", "-o", report)
    summary = json.loads((report / "summary.json").read_text())
    assert summary["complete"]
    assert [(one["correct"], one["wrong"]) for one in summary["conditions"]] == [(11, 1)]


def test_a_kill_while_grading_again_leaves_the_run(run):
    before = results(run)
    with StandIn(scripted(judge=lambda _: "yes"), delay=0.2) as server:
        process = popen(command(*regrade(run, server)))
        wait_until(lambda: server.count >= 3)
        process.kill()
        process.wait()
    assert results(run) == before


def test_parsing_again_without_the_replies_leaves_the_run(run):
    before = results(run)
    (run / "calls.jsonl").unlink()
    done = run_demur("eval", run, "-o", run)
    assert (done.returncode, results(run)) == (1, before)
    assert "12 questions would lose their result" in done.stderr


@pytest.mark.parametrize(
    ("left", "is_new"),
    [
        ({"records.jsonl.next": "records.jsonl"}, False),
        ({"records.jsonl.next": "records.jsonl", "manifest.json.next": "manifest.json"}, True),
        ({"records.jsonl": "records.jsonl", "manifest.json.next": "manifest.json"}, True),
    ],
)
def test_a_kill_during_the_swap_leaves_one_judges_grades_under_its_name(run, left, is_new):
    new = shutil.copytree(run, run.with_name("new"))
    with StandIn(scripted(judge=lambda _: "yes")) as server:
        run_demur(*regrade(new, server))
    expected = results(new if is_new else run)
    for name, source in (left | {"calls.jsonl": "calls.jsonl"}).items():
        shutil.copyfile(new / source, run / name)
    loaded = load_run(run)
    all_right = all(record.correct == [True] for record in loaded.records.values())
    assert (all_right, "openai:judge" in loaded.graded_by) == (is_new, is_new)
    assert run_demur("eval", run, "-o", run).returncode == 0
    assert results(run) == expected
    assert not list(run.glob("*.next"))


def test_a_failed_answer_with_other_settings_leaves_the_earlier_progress(tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 10)
    arguments = ("answer", quiz, "-o", tmp_path / "out.csv", "--no-cache", "--concurrency", 1)
    with StandIn(lambda *asked: quiz_model(*asked) if server.count <= 9 else WRONG_KEY) as server:
        assert run_demur(*arguments, server=server).returncode == 1
        assert run_demur(*arguments, "--max-needs", 2, server=server).returncode == 1
        paid, server.respond = server.prompts[:9], quiz_model
        assert run_demur(*arguments, server=server).returncode == 0
    assert [server.prompts.count(prompt) for prompt in paid] == [1] * 9
    assert not (tmp_path / "out.csv.progress").exists()


@pytest.mark.parametrize("name", ["answer", "grade"])
def test_failed_rows_replace_only_other_failed_rows(tmp_path, name):
    sheet, output = tmp_path / "sheet.csv", tmp_path / "out.csv"
    rows = "".join(f"What is the code of box {n}?,x,y\n" for n in range(3))
    sheet.write_text("question,answer,gold\n" + rows)
    failing = {"box 0?", "box 1?"}

    def respond(prompt, body):
        if any(box in prompt for box in failing):
            return REJECTED
        return "yes" if name == "grade" else quiz_model(prompt, body)

    def work():
        model = "--judge" if name == "grade" else "--model"
        options = (model, "openai:quiz", "--base-url", server.url, "--no-cache")
        return run_demur(name, sheet, "-o", output, *options), output.read_bytes()

    with StandIn(respond) as server:
        _, two_failed = work()
        failing.remove("box 1?")
        _, one_failed = work()
        failing.clear()
        done, whole = work()
        assert (done.returncode, len({two_failed, one_failed, whole})) == (0, 3)
        paid = [prompt for prompt in server.prompts if "box 2?" in prompt]
        assert len(paid) == len(set(paid)) > 0
        failing.add("box 0?")
        done, kept = work()
    aside = tmp_path / "out.csv.progress" / "incomplete.csv"
    assert (done.returncode, kept, aside.read_bytes()) == (1, whole, one_failed)
    assert f"{aside} is incomplete, so the earlier {output} is kept" in done.stderr


@pytest.mark.slow
def test_a_report_that_runs_out_of_room_leaves_the_earlier_one(run, tmp_path):
    arguments = ("report", run, "-o", tmp_path / "report")
    assert run_demur(*arguments).returncode == 0
    before = contents(tmp_path / "report")
    room = max(map(len, before.values())) // 2
    done = subprocess.run(
        command(*arguments),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    assert contents(tmp_path / "report") == before
    assert len(list((tmp_path / "report").iterdir())) == len(before)
