"""The figures in docs/measurements/check.md, from the committed scores, resampled by question."""

import csv
from pathlib import Path

import numpy as np

from demur.evaluation.statistics.clustered import clustered_auroc

HERE = Path(__file__).parent
SCORES = {"demur": "score", "The verifier alone": "entailment", "Word overlap alone": "overlap"}


def read(name, part):
    rows = [row for row in csv.DictReader((HERE / name).open()) if row["part"] == part]
    labels = np.array([row["supported"] == "1" for row in rows])
    scores = {column: np.array([float(row[column]) for row in rows]) for column in SCORES.values()}
    return scores, labels, np.array([row["group"] for row in rows])


def balanced(passed, labels, weights=1):
    shares = (
        (weights * (passed == way) * (labels == way)).sum() / (weights * (labels == way)).sum()
        for way in (True, False)
    )
    return sum(shares) / 2


def best_threshold(scores, labels):
    return max(np.unique(scores), key=lambda threshold: balanced(scores >= threshold, labels))


def accuracy(column):
    """demur at its default threshold, and each of the others at its best on the fit part."""
    fit, fit_labels, _ = read("sentences.csv", "lfqa-fit")
    scores, labels, groups = read("sentences.csv", "lfqa-test")
    threshold = 0.5 if column == "score" else best_threshold(fit[column], fit_labels)
    passed, places = scores[column] >= threshold, np.unique(groups, return_inverse=True)[1]
    chance, size = np.random.default_rng(1002), places.max() + 1
    draws = (np.bincount(chance.integers(size, size=size), minlength=size) for _ in range(2000))
    low, high = np.quantile(
        [balanced(passed, labels, one[places]) for one in draws], [0.025, 0.975]
    )
    return f"{balanced(passed, labels):.1%} ({low:.1%} to {high:.1%})"


def auroc(name, part, column):
    scores, labels, groups = read(name, part)
    found = clustered_auroc(list(scores[column]), list(labels), list(groups))
    return f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})"


MEASURES = {
    "LFQA sentences, balanced accuracy": accuracy,
    "LFQA sentences, AUROC": lambda column: auroc("sentences.csv", "lfqa-test", column),
    "LFQA answers, AUROC": lambda column: auroc("answers.csv", "lfqa-test", column),
    "RAGTruth answers, AUROC": lambda column: auroc("answers.csv", "ragtruth-test", column),
}

print(f"| Measure | {' | '.join(SCORES)} |\n|---|---|---|---|")
for measure, figure in MEASURES.items():
    print(f"| {measure} | {' | '.join(map(figure, SCORES.values()))} |")
