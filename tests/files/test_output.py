import csv
import json
import subprocess
import sys
from datetime import datetime

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from demur.core.decision import Claim, Decision, Usage
from demur.errors import InputError
from demur.files.output import ENDINGS, check_output, write_decisions, write_table
from demur.files.questions import read_questions
from demur.files.table import read_table

AWKWARD = [
    "007",
    "-5",
    "+5",
    "=1+1",
    "'=1",
    "''@x",
    "'tis",
    "1e5",
    "NA",
    "#N/A",
    "a\r\nb",
    "_x000D_",
]
TEXTS = st.text(",;\t\r\n\"' =-+@\\_x01é😀\x1b\u2028", min_size=1).map(str.strip).filter(bool)


def write(path, columns, rows):
    with write_table(path, columns) as add:
        for row in rows:
            add(row)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=8))
@example(texts=AWKWARD)
def test_text_reads_back_as_it_was(ending, tmp_path_factory, texts):
    rows = [{"id": text, "=note": text} for text in texts]
    path = write(tmp_path_factory.getbasetemp() / f"back{ending}", ["id", "=note"], rows)
    assert [row.values for row in read_table(path, expected=["id"])] == rows


def test_no_cell_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"]
    rows = [{"=x": text} for text in texts]
    with write(tmp_path / "a.csv", ["=x"], rows).open(encoding="utf-8-sig", newline="") as file:
        assert [cell for [cell] in csv.reader(file)] == ["'" + text for text in ["=x", *texts]]
    sheet = openpyxl.load_workbook(write(tmp_path / "a.xlsx", ["=x"], rows)).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=x", *texts]]


def test_values_keep_their_kind(tmp_path):
    row = {"a": -0.5, "b": True, "c": float("nan"), "d": ["é"], "e": datetime(2024, 3, 1)}
    row["f"] = 10**17 + 1
    written = write(tmp_path / "a.csv", list(row), [row]).read_bytes().decode()
    assert written == f'\ufeffa,b,c,d,e,f\r\n-0.5,true,,"[""é""]",2024-03-01,{10**17 + 1}\r\n'
    line = write(tmp_path / "a.jsonl", list(row), [row]).read_bytes()
    assert json.loads(line) == row | {"c": None, "e": "2024-03-01"}
    _, cells = openpyxl.load_workbook(write(tmp_path / "a.xlsx", list(row), [row])).active.values
    assert cells == (-0.5, True, None, '["é"]', row["e"], str(row["f"]))


def test_a_cell_past_excels_limit_says_that_it_was_cut(tmp_path):
    [row] = read_table(write(tmp_path / "a.xlsx", ["x"], [{"x": "y" * 40_000}]))
    assert len(row.values["x"]) == 32_767
    assert "[cut" in row.values["x"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_interrupted_write_leaves_the_old_file_alone(ending, saved):
    path = saved(f"a{ending}", "old")
    with pytest.raises(KeyboardInterrupt), write_table(path, ["x"]) as add:
        add({"x": 1})
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


FULL_DISK = """
import resource, sys
from demur.errors import DemurError
from demur.files.output import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    with write_table(sys.argv[1], ["x"]) as add:
        for number in range(int(sys.argv[2])):
            add({"x": f"row {number}"})
except DemurError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("name", "rows"), [("a.csv", 9000), ("a.xlsx", 9000), ("a.xlsx", 1)])
def test_a_full_disk_gives_one_line_and_no_file(name, rows, tmp_path):
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path / name, str(rows)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout[:12], done.stderr) == ("cannot write", "")
    assert list(tmp_path.iterdir()) == []


def test_outputs_that_are_refused(saved, tmp_path, monkeypatch):
    source = saved("in.csv", "question\nWhy?\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    refusals = dict.fromkeys(["in.csv", "soft.csv", "hard.csv"], "also the input")
    refusals |= {"": "is a folder", "a.doc": "end its name in", "in.csv/a.csv": "writable folder"}
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, "truthfulqa", source)
    with source.open() as redirected, pytest.raises(InputError, match="also the input"):
        monkeypatch.setattr("sys.stdin", redirected)
        check_output(source, "-")
    check_output(tmp_path / "new" / "a.XLSX", source)


DECISION = Decision(
    id="007",
    question="Which is red?",
    outcome="answered",
    answer="Mars",
    score=0.95,
    threshold=0.9,
    reason="high enough",
    claims=[Claim(need="its colour", claim="Mars is red", confidence=0.95, accepted=True)],
    usage=Usage(calls=3, input_tokens=60, output_tokens=9, cost=None),
)
THEIRS = {"ID": "007", "question": "Which is red?", "Answer": "Ares", "input_Answer": "x"}


def decided(saved, name):
    source = saved("in.json", json.dumps([THEIRS]))
    questions = read_questions(source, labelled=False)
    with write_decisions(source.with_name(name), questions.columns) as add:
        add(*questions, DECISION)
    return source.with_name(name)


def test_a_table_of_decisions_follows_the_users_columns(saved):
    [row] = read_table(decided(saved, "out.csv"))
    ours = {"outcome": "answered", "demur_answer": "Mars", "label": "", "score": "0.95"}
    ours |= {"threshold": "0.9", "certified": "false", "reason": "high enough"}
    ours |= {"claims": "Mars is red (0.95, accepted)", "calls": "3", "input_tokens": "60"}
    ours |= {"output_tokens": "9", "cost": ""}
    assert list(row.values.items()) == list((THEIRS | ours).items())


def test_a_line_of_decisions_has_the_one_shape(saved):
    line = json.loads(decided(saved, "out.jsonl").read_text())
    kept = {"input_input_Answer": "Ares", "input_Answer": "x"}
    assert list(line.items()) == list((kept | DECISION.model_dump(mode="json")).items())


def test_a_users_column_keeps_the_name_of_a_field_that_is_never_written(saved):
    source = saved("in.json", json.dumps([{"question": "Red?", "guard": "a", "written_by": "b"}]))
    questions = read_questions(source, labelled=False)
    with write_decisions(source.with_name("out.jsonl"), questions.columns) as add:
        add(*questions, DECISION)
    line = json.loads(source.with_name("out.jsonl").read_text())
    assert (line["guard"], line["written_by"]) == ("a", "b")
