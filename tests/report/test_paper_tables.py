"""From the paper's counts, its tables."""

import csv
import json
from pathlib import Path

import pytest

from tests.report.made_runs import chapters, opening, rows
from tests.support.quiz import run_demur

TABLES = Path(__file__).parents[3] / "shared" / "paper" / "tables"
pytestmark = pytest.mark.skipif(not TABLES.is_dir(), reason="needs ../shared")


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert run_demur("report", TABLES / "truthfulqa_counts.csv", "-o", folder).returncode == 0
    return folder


def check(number, ours, suffix=""):
    """Where the paper's table names no threshold, it is 0.90."""
    for printed in read(TABLES / f"table{number}.csv"):
        names = {
            key: printed.pop(key) for key in ("model", "condition", "outcome") if key in printed
        }
        tau = float(printed.pop("tau", None) or 0.9)
        (row,) = (
            row for row in ours if names.items() <= row.items() and float(row["tau"] or 0.9) == tau
        )
        for key, text in printed.items():
            value = float(row[key + suffix])
            if key.startswith("ci_"):
                assert value == pytest.approx(float(text), abs=0.0015), (names, key)
            else:
                assert f"{value:.{len(text.partition('.')[2])}f}" == text, (names, key)


def test_tables_3_5_and_8(report):
    check(3, read(report / "main.csv"))
    check(5, read(report / "sweep.csv"), "_mean")
    check(8, read(report / "paired.csv"))
    summary = json.loads((report / "summary.json").read_text())
    check(8, summary["paired"])
    assert (len(summary["conditions"]), summary["complete"]) == (11 * 17, True)


def test_table_7(report):
    def key(name):
        return "".join(filter(str.isalnum, name.lower().removesuffix("_it")))

    printed = {key(row["model"]): row["model"] for row in read(TABLES / "table7.csv")}
    check(7, [row | {"model": printed[key(row["model"])]} for row in read(report / "models.csv")])


def test_tables_6_and_9():
    (chapter,) = chapters(TABLES / "nq_counts.csv")
    check(6, rows(chapter, "main"))
    check(9, rows(chapter, "models"))


def test_chance_is_beside_the_result_and_data_sets_stay_apart():
    truthful, natural = chapters(TABLES / "truthfulqa_counts.csv", TABLES / "nq_counts.csv")
    assert "chance gives 43% of the reduction" in opening(truthful)
    assert "over 5 models, 41.2%" in opening(natural)
