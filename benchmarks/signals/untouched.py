"""The three gates on the TriviaQA questions that no choice has touched, from the committed scores.

Each gate writes its own answers, so their errors are compared where they answer as many questions.
"""

import numpy as np
from analyse import HERE, read, scored
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from demur.evaluation import SEED
from demur.evaluation.statistics.ranking import auroc, risk_of_best
from demur.gate.presets import preset_for
from demur.models.providers import DEFAULT_MODEL

PART = "triviaqa-untouched"
GATES = {
    "one-call, by the blend": ("one-call", "default"),
    "grounded, by the blend": ("grounded", "default"),
    "direct, by answer-tokens": ("direct", "answer-tokens"),
    "one-call, by stated": ("one-call", "stated"),
    "grounded, by stated": ("grounded", "stated"),
}
PAIRS = [(0, 1), (0, 2), (1, 2), (3, 4)]
COVERAGES = np.array([0.25, 0.5, 0.75, 1.0])
RESAMPLES = 4000
PICTURE = HERE.parents[1] / "docs/images/risk-coverage.png"
DRAWN = {
    "one-call, by the blend": ("#0072b2", "-"),
    "grounded, by the blend": ("#cc79a7", "--"),
    "direct, by answer-tokens": ("#009e73", ":"),
    "grounded, by stated": ("#d55e00", "-."),
}


def figures(answers):
    """AUROC, then the risk at each coverage. A question with no candidate is a row of NaN."""
    scores, correct = answers[~np.isnan(answers[:, 0])].T
    counts = np.minimum((COVERAGES * len(answers)).round().astype(int), len(scores))
    return [auroc(scores, correct), *risk_of_best(scores, correct)[counts - 1]]


def line(name, values, resampled, sign=""):
    lows, highs = np.quantile(resampled, [0.025, 0.975], axis=0)
    cells = [f"{values[0]:{sign}.3f} ({lows[0]:{sign}.3f} to {highs[0]:{sign}.3f})"]
    cells += [
        f"{100 * value:{sign}.1f} ({100 * low:{sign}.1f} to {100 * high:{sign}.1f})"
        for value, low, high in zip(values[1:], lows[1:], highs[1:], strict=True)
    ]
    print(f"| {name} | {' | '.join(cells)} |")


def draw(found, asked):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, (colour, style) in DRAWN.items():
        scores, correct = np.array(list(found[name].values())).T
        # The first few answers' error rate is mostly noise.
        counts = np.arange(20, len(scores) + 1)
        risks = risk_of_best(scores, correct)[counts - 1]
        axes.plot(counts / asked, risks, style, color=colour, label=name)
    axes.set(
        xlim=(0, 1),
        ylim=(0, 0.7),
        xlabel="Questions answered",
        ylabel="Wrong, of the answers given",
        title=f"SmolLM2-1.7B on {asked} held-out TriviaQA questions",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", fontsize=9)
    figure.savefig(PICTURE, dpi=130)


def main():
    rows = read("scores.csv")
    ids = sorted({row["id"] for row in rows if row["part"] == PART})
    found = [scored(rows, PART, *where) for where in GATES.values()]
    answers = np.array([[one.get(id, (np.nan, np.nan)) for id in ids] for one in found])
    draws = np.random.default_rng(SEED).integers(len(ids), size=(RESAMPLES, len(ids)))
    values = np.array([figures(one) for one in answers])
    resampled = np.array([[figures(one[draw]) for draw in draws] for one in answers])
    print(f"{len(ids)} questions: AUROC, and the percent wrong at the coverages {COVERAGES}")
    names = list(GATES)
    for name, own, again, candidates in zip(names, values, resampled, found, strict=True):
        line(f"{name} ({len(candidates)} candidates)", own, again)
    for first, second in PAIRS:
        differences = values[first] - values[second], resampled[first] - resampled[second]
        line(f"{names[first]}, less {names[second]}", *differences, sign="+")
    threshold = preset_for(DEFAULT_MODEL).threshold
    for name, candidates in zip(names[:2], found, strict=False):
        given = [correct for score, correct in candidates.values() if score >= threshold]
        print(f"{name}, at {threshold}: {len(given)} answered, {sum(given)} right")
    draw(dict(zip(names, found, strict=True)), len(ids))


if __name__ == "__main__":
    main()
