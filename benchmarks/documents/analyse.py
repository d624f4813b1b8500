"""Prints the figures of docs/measurements/documents.md from scores.csv, with 95% intervals."""

import csv
from pathlib import Path

from scipy.stats import binomtest

from demur.core.assessment import GROUNDS

THRESHOLD = 0.5


def passes(*parts):
    return lambda row: not row["stop"] and all(float(row[one] or 0) >= THRESHOLD for one in parts)


GATES = {
    "no gate": lambda row: row["drafted"] == "1",
    "demur": passes(*GROUNDS),
}


def show(name, hits):
    low, high = binomtest(sum(hits), len(hits)).proportion_ci()
    share = f"{sum(hits) / len(hits):.1%} ({low:.1%} to {high:.1%})"
    print(f"  {name}: {sum(hits)} of {len(hits)}, {share}")


with (Path(__file__).parent / "scores.csv").open() as file:
    everything = list(csv.DictReader(file))
for part, good in (("help-desk-test", "cites_right_page"), ("squad-test", "right")):
    rows = [row for row in everything if row["part"] == part]
    answerable, others = ([row for row in rows if row["answerable"] == mark] for mark in "10")
    print(part)
    for most in (1, 3, 5):
        found = [int(row["found_at"] or 99) <= most for row in answerable]
        show(f"a right page among the first {most} passages", found)
    for name, releases in GATES.items():
        mark = "drafted_right" if (name, good) == ("no gate", "right") else good
        print(f" {name}")
        show("answerable, answered", [releases(row) for row in answerable])
        if name != "no gate" or good == "right":  # citations come from the check
            show(f"  and {good}", [releases(row) and row[mark] == "1" for row in answerable])
        show("unanswerable, declined", [not releases(row) for row in others])
        if good == "right":
            show("wrong among the answers", [row[mark] != "1" for row in rows if releases(row)])
