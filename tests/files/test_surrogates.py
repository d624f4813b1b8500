"""Half a character, which JSON, Python and workbooks can spell and UTF-8 cannot hold."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.files.cells import unpack
from demur.files.table import read_table
from tests.support.quiz import quiz_model, run_demur
from tests.support.server import StandIn

HALF, SPELLED = "\ud83d", r"\ud83d"


def values(path):
    return [row.values for row in read_table(path)]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_half_is_spelled_out_in_keys_and_values(name, saved):
    path = saved(name, json.dumps({"id": HALF, HALF: {HALF: [f"🙂{HALF}"]}, "path": SPELLED}))
    assert values(path) == [{"id": SPELLED, SPELLED: {SPELLED: [f"🙂{SPELLED}"]}, "path": SPELLED}]


def test_a_workbook_joins_two_halves_and_spells_out_one(workbook):
    path = workbook(Data=[["id", "_xD83D_"], ["_xD83D__xDE42_", "_xD83D_"]])
    assert values(path) == [{"id": "🙂", SPELLED: SPELLED}]


@pytest.mark.parametrize("cell", [r'["\uD83D"]', r"['\ud83d']", r"['\U0000d83d']"])
def test_a_half_in_a_list_inside_a_cell(cell):
    assert unpack(cell) == [SPELLED]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(st.sampled_from("\ud83d\ude42\\ud8é🙂")))
def test_any_text_that_is_read_can_be_stored(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "halves.jsonl"
    path.write_text(written := json.dumps({"id": text}))
    [row] = values(path)
    assert row["id"].encode() == json.loads(written)["id"].encode(errors="backslashreplace")


def test_the_commands_finish_and_keep_ids_apart(saved, tmp_path):
    rows = [
        {"id": id, "question": f"What is the code of box {number}?", "gold": f"a{HALF}"}
        | {"category": HALF, f"note{HALF}": HALF}
        for number, id in enumerate([HALF, "\ud83e"], 1)
    ]
    path, run = saved("a.jsonl", "\n".join(map(json.dumps, rows))), tmp_path / "run"
    with StandIn(quiz_model) as server:
        model = ("--model", "openai:quiz", "--base-url", server.url)
        for command in (("answer", "-o", tmp_path / "out.csv"), ("eval", "-o", run)):
            done = run_demur(*command, path, *model)
            assert done.returncode == 0, done.stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["id"] for row in csv.DictReader(file)] == [SPELLED, r"\ud83e"]
    stored = json.loads((run / "questions.jsonl").read_text().splitlines()[0])
    assert stored["category"] == stored["columns"][f"note{SPELLED}"] == SPELLED
