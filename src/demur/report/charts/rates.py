"""Charts of the rates: by condition, by threshold, by model, and against each other."""

from collections.abc import Iterable, Sequence
from math import nan
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demur.evaluation.statistics.intervals import mean_of, rate
from demur.report.charts.drawing import GREY, RANDOM, in_percent, label, look_of
from demur.report.parts import Chart, ReportTable, Row
from demur.report.studies.study import Study
from demur.report.tables.rates import AA, COVERAGE, HR

_PANELS = (HR, AA, COVERAGE)
_INTERVALS = "Lines are 95% intervals."
_CROSS: Any = {"marker": "x", "color": GREY, "linestyle": "none", "label": RANDOM}


def _values(rows: Iterable[Row], key: str, part: str = "value") -> list[float]:
    """What is undefined is not drawn."""
    values = (getattr(row.get(key), part, None) for row in rows)
    return [nan if value is None else value for value in values]


def _by_variant(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["condition"].name, []).append(row)
    return groups


def _dot_panels(figure: Figure, names: Sequence[object]) -> dict[str, Axes]:
    """A panel for each rate, with a line for each name."""
    panels = dict(zip((one.key for one in _PANELS), figure.subplots(1, 3), strict=True))
    for column, axes in zip(_PANELS, panels.values(), strict=True):
        axes.set(title=column.title, ylim=(len(names) - 0.5, -0.5), yticks=[], xmargin=0.08)
        in_percent(axes.xaxis)
    panels["hr"].set_yticks(range(len(names)), list(map(label, names)))
    panels["hr"].grid(False, axis="y")
    return panels


def _dots(
    panels: dict[str, Axes], rows: list[Row], heights: list[float], look: Row, name: str | None
) -> None:
    for key, axes in panels.items():
        lows, highs = _values(rows, key, "low"), _values(rows, key, "high")
        axes.hlines(heights, lows, highs, color=look["color"], alpha=0.4, linewidth=1.6)
        axes.plot(_values(rows, key), heights, linestyle="none", label=name, **look)
    if any("random_hr" in row for row in rows):
        panels["hr"].plot(_values(rows, "random_hr"), heights, **_CROSS)


def main_chart(study: Study, main: ReportTable) -> Chart:
    rows = main.page_rows

    def draw(figure: Figure) -> None:
        panels = _dot_panels(figure, [row["condition"] for row in rows])
        for height, row in enumerate(rows):
            _dots(panels, [row], [height], look_of(study, row["condition"].name), None)

    return Chart("main", "The conditions side by side", _INTERVALS, 1.3 + 0.36 * len(rows), draw)


def model_chart(study: Study, table: ReportTable) -> Chart | None:
    if len(study.models) < 2:
        return None
    step = 0.72 / len(study.headline)

    def draw(figure: Figure) -> None:
        panels = _dot_panels(figure, study.models)
        for place, condition in enumerate(study.headline):
            rows = [row for row in table.rows if row["condition"] == condition]
            shift = (place - (len(study.headline) - 1) / 2) * step
            heights = [study.models.index(row["model"]) + shift for row in rows]
            _dots(panels, rows, heights, look_of(study, condition.name), label(condition))
        for axes in panels.values():
            for height in range(0, len(study.models), 2):
                axes.axhspan(height - 0.5, height + 0.5, color="#f5f7fa", zorder=0, linewidth=0)

    height = 1.5 + len(study.models) * (0.12 + 0.11 * len(study.headline))
    return Chart("models", "The models side by side", _INTERVALS, height, draw)


def sweep_chart(study: Study, sweep: ReportTable, main: ReportTable) -> Chart | None:
    baseline = [row for row in main.rows if row["condition"] == study.baseline]

    def draw(figure: Figure) -> None:
        for column, axes in zip(_PANELS, figure.subplots(1, 3), strict=True):
            for variant, rows in _by_variant(sweep.rows).items():
                taus, look = [row["condition"].tau for row in rows], look_of(study, variant)
                axes.plot(taus, _values(rows, column.key), label=label(variant), **look)
                if column is HR:
                    axes.plot(taus, _values(rows, "random_hr"), ":", color=look["color"])
            for value in _values(baseline, column.key):
                name = f"No gate ({study.baseline})"
                axes.axhline(value, color=GREY, linestyle="--", linewidth=1, label=name)
                axes.plot([], [], ":", color=GREY, label=RANDOM)
            axes.set(title=column.title, xlabel="Threshold")
            in_percent(axes.yaxis)

    caption = "Each dotted line abstains at random as often as the gate of its colour."
    title = "The rates as the threshold rises"
    chart = Chart("sweep", title, caption if study.baseline else "", 3.5, draw, 5)
    return chart if sweep.rows else None


def tradeoff_chart(study: Study, sweep: ReportTable, main: ReportTable) -> Chart | None:
    swept = {row["condition"] for row in sweep.rows}
    single = [row for row in main.rows if row["condition"] not in swept]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for rows, line in ((sweep.rows, "-"), (single, "none")):
            for variant, points in _by_variant(rows).items():
                x, y = _values(points, "coverage"), _values(points, "hr")
                axes.plot(x, y, linestyle=line, label=label(variant), **look_of(study, variant))
        if study.baseline:
            counts = study.grid[study.baseline].values()
            risk = mean_of(rate(row.wrong, row.answered) for row in counts).value
            left = max(axes.get_xlim()[0], 0)
            if risk is not None:
                axes.plot([left, 1], [left * risk, risk], ":", color=GREY, label=RANDOM)
        axes.set(xlabel=COVERAGE.title, ylabel=HR.title)
        in_percent(axes.xaxis, axes.yaxis)

    caption = "Lower and further right is better."
    if study.baseline:
        caption += f" The dotted line is {study.baseline} abstaining at random."
    chart = Chart("tradeoff", "Wrong answers against coverage", caption, 4.2, draw, 6)
    return chart if study.gate else None
