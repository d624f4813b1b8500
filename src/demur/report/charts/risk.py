"""Risk against coverage: for each signal, and for a policy on held-out questions."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demur.evaluation.statistics.ranking import risk_of_best
from demur.report.charts.drawing import GREY, INK, PALETTE, RANDOM, add_legend, in_percent, label
from demur.report.parts import Chart
from demur.report.studies.study import Study
from demur.report.tables.held_out import Trial
from demur.report.tables.signals import Scored

_MAX_POINTS = 200
# With more distinct scores than this, nearly every point on the curve has a threshold.
_MAX_MARKED = 25
_RISK = "Wrong, of the answers given"


def _curve(
    axes: Axes, scores: list[float], correct: list[bool], total: int, *, of_all: bool, **look: Any
) -> None:
    risks = risk_of_best(scores, correct)
    coverage = np.arange(1, len(risks) + 1) / total
    heights = risks * coverage if of_all else risks
    drawn = np.unique(np.linspace(1, len(risks), _MAX_POINTS).round().astype(int)) - 1
    axes.plot(coverage[drawn], heights[drawn], **look)
    # A threshold can stop only at the last of the answers that share a score.
    stops = np.unique(scores, return_counts=True)[1][::-1].cumsum() - 1
    if len(stops) <= _MAX_MARKED:
        axes.plot(coverage[stops], heights[stops], "o", color=look["color"], markersize=3.5)


def _panels(figure: Figure, titles: Sequence[str], measure: str) -> list[Axes]:
    across = min(len(titles), 3)
    down = ceil(len(titles) / across)
    panels: list[Axes] = []
    for place, title in enumerate(titles):
        axes = figure.add_subplot(down, across, place + 1, sharey=panels[0] if panels else None)
        axes.set_title(label(title), fontsize=9 if len(titles) > 1 else None)
        axes.set(xlim=(0, 1.01), ylabel=measure if place % across == 0 else None)
        in_percent(axes.xaxis)
        in_percent(axes.yaxis)
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
        lowest = place >= len(titles) - across
        axes.set(xlabel="Answered (coverage)" if lowest else None)
        axes.tick_params(labelleft=place % across == 0, labelbottom=lowest)
        panels.append(axes)
    return panels


def _from_zero(axes: Axes) -> None:
    """With room below, so that a curve at zero does not hide in the axis."""
    top = max(axes.get_ylim()[1], 0.05)
    axes.set_ylim(-0.02 * top, top)


def _height(panels: int) -> float:
    return 4.6 if panels <= 3 else 1.2 + 2.3 * ceil(panels / 3)


def _name(one: Scored) -> str:
    return f"{one.variant}: {one.signal}" + (" (fitted on these)" if one.fitted_on else "")


def signal_chart(study: Study, signals: Sequence[Scored]) -> Chart | None:
    lead = study.gate.name if study.gate else None
    # A line for every signal of every variant would be unreadable. The table has them all.
    drawn = [one for one in signals if one.in_use or one.variant in (lead, "direct")]
    drawn.sort(key=lambda one: (one.variant != lead, not one.in_use))
    models = [model for model in study.models if any(one.model == model for one in drawn)]
    names = list(dict.fromkeys(map(_name, drawn)))

    def draw(figure: Figure) -> None:
        panels = _panels(figure, models, _RISK)
        for model, axes in zip(models, panels, strict=True):
            own = [one for one in drawn if one.model == model]
            for one in own:
                _curve(
                    axes,
                    one.scores,
                    one.correct,
                    one.questions,
                    of_all=False,
                    color=PALETTE[names.index(_name(one)) % len(PALETTE)],
                    linewidth=2.2 if one is own[0] else 1.1,
                    zorder=3 if one is own[0] else 2,
                    label=_name(one),
                )
            risk = own[0].correct.count(False) / len(own[0].correct)
            axes.axhline(risk, color=INK, linestyle=":", linewidth=1.2, zorder=4, label=RANDOM)
        _from_zero(panels[0])
        add_legend(figure, 3)

    caption = (
        "Answers are taken from the highest score down, and a lower curve is better. Where scores "
        "tie, only the dots can be had with a threshold. The dotted line takes the thick curve's "
        "answers by lot. A curve stops short of 100% where questions have no candidate answer."
    )
    if any(one.floor for one in drawn):
        caption += " This run made none below a gate's lowest threshold."
    chart = Chart("signals", "Risk against coverage", caption, _height(len(models)), draw)
    return chart if drawn else None


def policy_chart(trials: Sequence[Trial]) -> Chart | None:
    drawn = [trial for trial in trials if trial.scores]
    of_all = all(trial.policy.evidence.measure == "hr" for trial in drawn)

    def draw(figure: Figure) -> None:
        titles = [trial.part.name if trial.policy.parts else trial.model for trial in drawn]
        panels = _panels(figure, titles, "Wrong, of all questions" if of_all else _RISK)
        for trial, axes in zip(drawn, panels, strict=True):
            _draw_trial(axes, trial, of_all)
        _from_zero(panels[0])
        add_legend(figure)

    title = "The policy on held-out questions"
    chart = Chart("policy", title, "", _height(len(drawn)), draw)
    return chart if drawn else None


def _draw_trial(axes: Axes, trial: Trial, of_all: bool) -> None:
    look = {"color": PALETTE[0], "label": "Other thresholds"}
    correct = [one.correct for one in trial.questions if one.score is not None]
    _curve(axes, trial.scores, correct, len(trial.questions), of_all=of_all, **look)
    risk = trial.risk_of_candidates
    axes.plot([0, 1], [0 if of_all else risk, risk], ":", color=GREY, label=RANDOM)
    coverage, observed = trial.answered / len(trial.questions), trial.observed
    if trial.answered:
        wrong = trial.wrong / (len(trial.questions) if of_all else trial.answered)
        axes.plot(coverage, wrong, "o", color=INK, zorder=3, label="The policy")
    if trial.policy.evidence.measure == ("hr" if of_all else "risk"):
        axes.axhline(trial.part.bound, color=PALETTE[1], linewidth=1.2, label="Promised at most")
        if observed.low is not None and observed.high is not None:
            axes.vlines(coverage, observed.low, observed.high, color=INK, alpha=0.5)
