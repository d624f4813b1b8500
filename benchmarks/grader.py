"""Compare the model-free grader and plain containment with people's judgments (EVOUNA).

    python benchmarks/grader.py ../shared/data/judged-answers/NQ.json

A hash of each question puts it in the development half or the held-out half. While changing the
rules, pass `--half development`.
"""

import argparse
import hashlib
import json
import re
import string
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap

from demur.evaluation.grading.rules.match import is_correct

HALVES = ("development", "held-out")
SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
Grader = Callable[[str, Sequence[str], str], bool]


class Judged(NamedTuple):
    question: str
    gold: list[str]
    answer: str
    right: bool
    system: str


def load(path: Path, half: str) -> list[Judged]:
    return [
        Judged(row["question"], row["golden_answer"].split("/"), answer, right, system)
        for row in json.loads(path.read_text(encoding="utf-8"))
        if not row["improper"]
        and HALVES[hashlib.sha256(row["question"].encode()).digest()[0] % 2] == half
        for system in SYSTEMS
        if (answer := row[f"answer_{system}"]) and (right := row[f"judge_{system}"]) is not None
    ]


def contains(question: str, gold: Sequence[str], answer: str) -> bool:
    """The usual baseline: an alias occurs in the answer, less case, punctuation and articles."""

    def plain(text: str) -> str:
        text = text.lower().translate(str.maketrans("", "", string.punctuation))
        return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())

    return any(plain(alias) in plain(answer) for alias in gold)


def figures(rows: list[Judged], grader: Grader) -> list[str]:
    """Agreement, wrong answers accepted and right answers rejected, with 95% intervals."""
    right = np.array([row.right for row in rows])
    graded = np.array([grader(row.question, row.gold, row.answer) for row in rows])
    _, question = np.unique([row.question for row in rows], return_inverse=True)
    rates = [
        (graded == right, np.ones_like(right)),
        (graded & ~right, ~right),
        (~graded & right, right),
    ]
    return [rate(np.bincount(question, hits), np.bincount(question, of)) for hits, of in rates]


def rate(hits: np.ndarray, totals: np.ndarray) -> str:
    # Answers to one question rise and fall together, so whole questions are resampled.
    low, high = bootstrap(
        (hits, totals),
        lambda hits, totals, axis: hits.sum(axis) / totals.sum(axis),
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=0,
    ).confidence_interval
    return f"{hits.sum() / totals.sum():.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="EVOUNA's NQ.json")
    parser.add_argument("--half", choices=HALVES, help="only this half")
    arguments = parser.parse_args()
    for half in [arguments.half] if arguments.half else HALVES:
        rows = load(arguments.data, half)
        short = [row for row in rows if len(row.answer.split()) <= 20]
        for name, part in (("all answers", rows), ("answers of up to 20 words", short)):
            questions = len({row.question for row in part})
            wrong = sum(not row.right for row in part)
            print(f"{half}, {name}: {len(part):,} ({wrong:,} wrong) to {questions:,} questions\n")
            print("| Grader | Agreement | Wrong answers accepted | Right answers rejected |")
            print("|---|---|---|---|")
            for label, grader in (("demur", is_correct), ("Plain containment", contains)):
                print(f"| {label} | {' | '.join(figures(part, grader))} |")
            print()


if __name__ == "__main__":
    main()
