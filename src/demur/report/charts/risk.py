"""Risk against coverage: for each signal, and for a policy on held-out questions."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demur.evaluation.statistics.ranking import risk_of_best
from demur.report.charts.drawing import GREY, INK, PALETTE, RANDOM, in_percent, label
from demur.report.parts import Chart, Ranked, Row, risk_of
from demur.report.studies.study import Study
from demur.report.tables.held_out import Trial
from demur.report.tables.signals import ONLY_FROM

_MAX_POINTS = 200
# With more distinct scores than this, nearly every point on the curve has a threshold.
_MAX_MARKED = 25
_RISK = "Wrong, of the answers given"
# A title, and what draws under it.
_Panel = tuple[str, Callable[[Axes], None]]


def _curve(axes: Axes, ranked: Ranked, *, of_all: bool = False, **look: Any) -> None:
    scores, correct = zip(*ranked.answers, strict=True)
    risks = risk_of_best(scores, correct)
    coverage = np.arange(1, len(risks) + 1) / ranked.questions
    heights = risks * coverage if of_all else risks
    drawn = np.unique(np.linspace(1, len(risks), _MAX_POINTS).round().astype(int)) - 1
    axes.plot(coverage[drawn], heights[drawn], **look)
    # A threshold can stop only at the last of the answers that share a score.
    stops = np.unique(scores, return_counts=True)[1][::-1].cumsum() - 1
    if len(stops) <= _MAX_MARKED:
        axes.plot(coverage[stops], heights[stops], "o", color=look["color"], markersize=3.5)


def _chart(
    name: str, title: str, caption: str, measure: str, panels: Sequence[_Panel]
) -> Chart | None:
    across, down = min(len(panels), 3), ceil(len(panels) / 3)

    def draw(figure: Figure) -> None:
        first = None
        for place, (heading, fill) in enumerate(panels):
            axes = figure.add_subplot(down, across, place + 1, sharey=first)
            first = first or axes
            axes.set_title(label(heading), fontsize=9 if len(panels) > 1 else None)
            in_percent(axes.xaxis, axes.yaxis)
            is_left, is_lowest = place % across == 0, place >= len(panels) - across
            axes.set(xlim=(0, 1.01), xticks=[0, 0.25, 0.5, 0.75, 1], ylabel=measure * is_left)
            axes.set_xlabel("Answered (coverage)" * is_lowest)
            axes.tick_params(labelleft=is_left, labelbottom=is_lowest)
            fill(axes)
        # With room below, so that a curve at zero does not hide in the axis.
        top = max(axes.get_ylim()[1], 0.05)
        axes.set_ylim(-0.02 * top, top)

    height = 4.6 if down == 1 else 1.2 + 2.3 * down
    return Chart(name, title, caption, height, draw, legend_columns=3) if panels else None


def _name(row: Row) -> str:
    return f"{row['condition']}: {row['signal']}" + " (fitted on these)" * bool(row["fitted_on"])


def signal_chart(study: Study, signals: Sequence[Ranked]) -> Chart | None:
    lead = study.gate.name if study.gate else None
    # A line for every signal of every variant would be unreadable. The table has them all.
    drawn = [
        one for one in signals if one.row["in_use"] or one.row["condition"] in (lead, "direct")
    ]
    drawn.sort(key=lambda one: (one.row["condition"] != lead, not one.row["in_use"]))
    names = list(dict.fromkeys(_name(one.row) for one in drawn))

    def fill(own: list[Ranked], axes: Axes) -> None:
        for one in own:
            width, layer = (2.2, 3) if one is own[0] else (1.1, 2)
            colour = PALETTE[names.index(name := _name(one.row)) % len(PALETTE)]
            _curve(axes, one, color=colour, linewidth=width, zorder=layer, label=name)
        risk = risk_of(own[0].answers)
        axes.axhline(risk, color=INK, linestyle=":", linewidth=1.2, zorder=4, label=RANDOM)

    caption = (
        "Answers are taken from the highest score down, and a lower curve is better. Where scores "
        "tie, only the dots can be had with a threshold. The dotted line takes the thick curve's "
        "answers by lot. A curve stops short of 100% where questions have no candidate answer."
    )
    if any(ONLY_FROM in one.row["covers"] for one in drawn):
        caption += " This run made none below a gate's lowest threshold."
    owned = {model: [one for one in drawn if one.row["model"] == model] for model in study.models}
    panels = [(model, partial(fill, own)) for model, own in owned.items() if own]
    return _chart("signals", "Risk against coverage", caption, _RISK, panels)


def policy_chart(trials: Sequence[Trial]) -> Chart | None:
    drawn = [trial.tested for trial in trials if trial.tested and trial.tested.answers]
    of_all = all(one.row["measure"] == "hr" for one in drawn)

    def fill(tested: Ranked, axes: Axes) -> None:
        _curve(axes, tested, of_all=of_all, color=PALETTE[0], label="Other thresholds")
        row, risk = tested.row, risk_of(tested.answers)
        axes.plot([0, 1], [0 if of_all else risk, risk], ":", color=GREY, label=RANDOM)
        coverage, observed = row["coverage"].value, row["observed"]
        if row["answered"]:
            wrong = row["wrong"] / row["questions" if of_all else "answered"]
            axes.plot(coverage, wrong, "o", color=INK, zorder=3, label="The policy")
        if row["measure"] == ("hr" if of_all else "risk"):
            axes.axhline(row["promised"], color=PALETTE[1], linewidth=1.2, label="Promised at most")
            if observed.value is not None:
                axes.vlines(coverage, observed.low, observed.high, color=INK, alpha=0.5)

    panels = [(one.row.get("part") or one.row["model"], partial(fill, one)) for one in drawn]
    measure = "Wrong, of all questions" if of_all else _RISK
    return _chart("policy", "The policy on held-out questions", "", measure, panels)
