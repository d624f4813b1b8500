"""Risk against coverage on the calibration sample, with the bound and the chosen point."""

import math
import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from demur.calibration.certify import risk_curve
from demur.calibration.policies import Division
from demur.calibration.pool import Sample
from demur.calibration.promise import percent
from demur.calibration.target import Target
from demur.gate.parts import Part
from demur.gate.policy import Policy
from demur.stored import replacing

_MOST_PANELS = 12


def draw_calibration(path: Path, division: Division, policy: Policy | None) -> None:
    """A panel for each of the largest samples."""
    samples = division.tried[:_MOST_PANELS]
    columns = min(len(samples), 2)
    rows = math.ceil(len(samples) / columns)
    figure = Figure(figsize=(1.2 + 5.2 * columns, 4.2 * rows), layout="constrained")
    for number, sample in enumerate(samples, 1):
        title = f"{len(sample.draws):,} labelled questions"
        part = policy.part_for(sample.kind, sample.group) if policy else None
        title += "" if part else ": no threshold certified"
        if len(division.pool.samples) > 1:
            title = f"{textwrap.fill(sample.name, 50)}\n{title}"
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(title, parse_math=False)
        _draw(axes, sample, division.each, part)
    with replacing(path) as draft:
        figure.savefig(draft, format="svg", metadata={"Date": None})


def _draw(axes: Axes, sample: Sample, target: Target, part: Part | None) -> None:
    curve = risk_curve(*sample.arrays, confidence=target.confidence, measure=target.measure)
    marker = "." if len(curve.coverage) < 40 else None
    axes.plot(curve.coverage, curve.risk, color="#0072b2", marker=marker, label="Observed")
    bound = f"{percent(target.confidence)} bound for one threshold alone"
    axes.plot(
        curve.coverage, curve.upper, color="#0072b2", linestyle=":", marker=marker, label=bound
    )
    if target.limit is not None:
        axes.axhline(
            target.limit, color="#d55e00", linewidth=1, label=f"Target, {percent(target.limit)}"
        )
    if part:
        risk = part.wrong / (part.questions if target.measure == "hr" else part.answered)
        chosen = f"Chosen: score ≥ {part.threshold:.3g}"
        axes.plot(
            part.answered / part.questions, risk, "o", color="black", label=chosen, clip_on=False
        )
    axes.set(
        xlim=(0, 1),
        ylim=(
            0,
            min(1.0, 1.5 * max([*curve.upper[-1:], *curve.risk[-1:], target.limit or 0, 0.02])),
        ),
        xlabel="Questions answered",
        ylabel="Wrong, of all questions"
        if target.measure == "hr"
        else "Wrong, of the answers given",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
