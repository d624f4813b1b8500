"""The figures in docs/measurements/check.md, from scores.csv."""

import csv
from collections import Counter
from itertools import groupby
from pathlib import Path

from demur.evaluation.statistics.clustered import clustered_auroc


def share(rows):
    released = sum(row["outcome"] == "answered" for row in rows)
    return f"{released} of {len(rows)} ({released / len(rows):.0%})" if rows else ""


def auroc(rows):
    """An answer that no threshold releases scores 0. The interval resamples the questions."""
    scores, labels = (
        [float(row["score"] or 0) for row in rows],
        [row["correct"] == "1" for row in rows],
    )
    if not any(labels):
        return ""
    found = clustered_auroc(scores, labels, [row["group"] for row in rows])
    return f"{found.value:.3f} ({found.low:.2f} to {found.high:.2f})"


with (Path(__file__).parent / "scores.csv").open() as file:
    everything = list(csv.DictReader(file))
print("| Verifier | Set | Right released | Wrong released | AUROC | Right, with no score |")
print("|---" * 6 + "|")
for (verifier, name), some in groupby(everything, lambda row: (row["verifier"], row["set"])):
    rows = list(some)
    right, wrong = ([row for row in rows if row["correct"] == mark] for mark in "10")
    unscored = Counter(row["cause"] or row["outcome"] for row in right if not row["score"])
    causes = ", ".join(f"{count} {cause}" for cause, count in unscored.items())
    print(f"| {verifier} | {name} | {share(right)} | {share(wrong)} | {auroc(rows)} | {causes} |")
