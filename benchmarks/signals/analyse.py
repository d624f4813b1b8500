"""Each signal on the test splits, from the committed scores."""

import csv
from dataclasses import astuple
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, bootstrap

from demur.evaluation.statistics.ranking import auroc, auroc_estimate, risk_of_best
from demur.gate.presets import preset_for
from demur.models.providers import DEFAULT_MODEL
from demur.steps.signals.catalogue import SIGNALS

HERE = Path(__file__).parent
SCORERS = {
    "default": ("grounded", "default"),
    **{name: ("grounded", name) for name in SIGNALS},
    "stated-once": ("stated-once", "stated"),
    "direct, by answer-tokens": ("direct", "answer-tokens"),
    "one-call, by source-tokens": ("one-call", "source-tokens"),
    "one-call, by the default blend": ("one-call", "default"),
}


def read(name):
    with (HERE / name).open() as file:
        return list(csv.DictReader(file))


def scored(rows, part, condition, column):
    """By id: the score and the grade."""
    return {
        row["id"]: (float(row[column]), int(row["correct"]))
        for row in rows
        if (row["part"], row["condition"]) == (part, condition) and row[column] and row["correct"]
    }


def line(name, pairs):
    scores, correct = np.array(list(pairs.values())).T
    third = round(len(scores) / 3)
    best = 1 - risk_of_best(scores, correct)[third - 1]
    within = binomtest(round(best * third), third).proportion_ci(method="wilson")
    _, low, high = astuple(auroc_estimate(scores, correct))
    print(
        f"| {name} | {len(scores)} | {correct.mean():.0%} "
        f"| {auroc(scores, correct):.3f} ({low:.2f}–{high:.2f}) "
        f"| {best:.0%} ({within.low:.0%}–{within.high:.0%}) |"
    )


def lead(first, second):
    """How far the first AUROC is above the second, resampling questions."""
    ids = sorted(first.keys() & second.keys())
    columns = np.array([[*first[id], *second[id]] for id in ids]).T

    def difference(a, a_correct, b, b_correct):
        return auroc(a, a_correct) - auroc(b, b_correct)

    low, high = bootstrap(
        columns, difference, paired=True, n_resamples=2000, method="percentile", rng=1002
    ).confidence_interval
    return f"{difference(*columns):+.3f} ({low:+.2f} to {high:+.2f})"


def report(rows, part):
    print(f"\n{part}\n| Score | Answers | Right | AUROC | Most confident third |")
    found = {
        name: pairs for name, where in SCORERS.items() if (pairs := scored(rows, part, *where))
    }
    if part == "triviaqa-test":
        grades, peer = found["direct, by answer-tokens"], read("uqlm.csv")
        for name in list(peer[0])[1:]:
            found[f"UQLM {name}"] = {
                r["id"]: (float(r[name]), grades[r["id"]][1])
                for r in peer
                if r[name] not in ("", "nan") and r["id"] in grades
            }
    for name, pairs in found.items():
        line(name, pairs)
    for other in found:
        if other in ("stated", "stated-once", "direct, by answer-tokens") or "UQLM" in other:
            print(f"default over {other}: {lead(found['default'], found[other])}")
    tau = preset_for(DEFAULT_MODEL).threshold
    asked = len({row["id"] for row in rows if row["part"] == part})
    preset = found["one-call, by the default blend"].values()
    given = [correct for score, correct in preset if score >= tau]
    print(f"at the preset's {tau}: {len(given)} of {asked} answered, {sum(given)} right")
    for condition in dict.fromkeys(row["condition"] for row in rows if row["part"] == part):
        own = [row for row in rows if (row["part"], row["condition"]) == (part, condition)]
        means = {
            name: np.mean([int(row[name]) for row in own]).round(1)
            for name in ("calls", "input_tokens", "output_tokens")
        }
        print(condition, *(f"{value} {name}" for name, value in means.items()), sep=", ")


if __name__ == "__main__":
    all_rows = read("scores.csv")
    report(all_rows, "triviaqa-test")
    report(all_rows, "truthfulqa-test")
