import csv
import json

import pytest

from demur.errors import InputError
from demur.report.write import write_report
from tests.report.made_runs import DIRECT, TEN, chapters, make_run, questions, rows
from tests.support.quiz import run_demur


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr("demur.report.write.rendered", lambda *_: {"svg": b"", "pdf": b""})


def test_an_incomplete_run_says_so_in_every_file(tmp_path):
    out = tmp_path / "out"
    done = run_demur("report", make_run(tmp_path / "run", shown=questions(12)), "-o", out)
    assert done.returncode == 1
    assert "incomplete" in done.stderr
    warning = "Incomplete: 2 of 12 results failed or were not reached"
    assert warning in done.stdout
    figures = list(out.glob("*.svg"))
    assert len(figures) == 4
    for path in [out / "report.html", *figures]:
        assert warning in path.read_text()
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)
    for path in set(out.glob("*.csv")) - {out / "grades.csv"}:
        assert {row["complete"] for row in read(path)} == {"false"}
    summary = json.loads((out / "summary.json").read_text())
    assert summary["complete"] is False
    assert [(row["failed"], row["hr"]) for row in summary["conditions"]] == [(2, 0.4), (2, 0.1)]


@pytest.mark.parametrize("script", [[], [(None, True)] * 2], ids=["nothing ran", "no answers"])
def test_what_is_undefined_or_unknown_is_never_zero(tmp_path, script):
    write_report([make_run(tmp_path / "run", script, shown=questions(2), price=None)], tmp_path)
    assert read(tmp_path / "main.csv")[1]["aa_mean"] == ""
    assert ">undefined<" in (tmp_path / "report.html").read_text()
    if script:
        gate = read(tmp_path / "cost.csv")[1]
        assert (gate["cost_per_question"], gate["calls_per_avoided_error"]) == ("unknown", "")


def test_the_sheets_read_back_and_an_edited_one_is_kept(tmp_path, undrawn, caplog):
    run, out = make_run(tmp_path / "run", guess="=1+1"), tmp_path / "out"
    sheet = out / "grades.csv"
    write_report([run], out)
    assert list(read(sheet)[1].values()) == [
        "001",
        "What is in box 1?",
        "thing 1",
        "'=1+1",
        "false",
        "released",
    ]
    assert len(read(sheet)) == 10
    before = (out / "grades.xlsx").read_bytes()
    (same,) = write_report([run], out, labels=out / "grades.xlsx")
    assert rows(same, "main")[1]["hr_mean"] == 0.1
    assert (out / "grades.xlsx").read_bytes() == before
    assert "grades.xlsx changes no grade" in caplog.text

    edited = sheet.read_bytes().replace(b"false", b"true", 1)
    sheet.write_bytes(edited)
    (corrected,) = write_report([run], out, labels=sheet)
    assert rows(corrected, "main")[1]["hr_mean"] == 0
    assert "grades.csv changes no grade" not in caplog.text
    assert "graded by your labels" in (out / "report.html").read_text()
    for _ in range(2):
        write_report([run], out)
        assert sheet.read_bytes() == edited
    assert "grades.csv has been edited" in caplog.text


def test_a_label_cannot_grade_another_data_set_s_question(tmp_path):
    runs = [make_run(tmp_path / "a"), make_run(tmp_path / "b", shown=questions(10, "Whose is {}?"))]
    (tmp_path / "labels.csv").write_text("id,correct\n001,true\n")
    with pytest.raises(InputError, match="use for different questions"):
        chapters(*runs, labels=tmp_path / "labels.csv")


def test_a_new_report_replaces_all_of_the_last_and_nothing_else(tmp_path, undrawn):
    out = tmp_path / "out"
    write_report([make_run(tmp_path / "gate")], out)
    (out / "notes.csv").write_text("mine")
    write_report([make_run(tmp_path / "direct", TEN, arms=[DIRECT])], out)
    assert not list(out.glob("signals.*"))
    assert (out / "notes.csv").read_text() == "mine"


def test_no_input_or_other_file_is_written_over(tmp_path, undrawn):
    run, out = make_run(tmp_path / "run"), tmp_path / "out"
    with pytest.raises(InputError, match="is a run"):
        write_report([run], run)
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(InputError, match="not from an earlier report"):
        write_report([run], tmp_path)
    with pytest.raises(InputError, match="is a file"):
        write_report([run], tmp_path / "summary.json")
    assert (tmp_path / "summary.json").read_text() == "mine"
    (first,) = write_report([run], out)
    with pytest.raises(InputError, match="is also an input"):
        write_report([out / "models.csv"], out)
    assert rows(chapters(out / "models.csv")[0], "main") == rows(first, "main")
