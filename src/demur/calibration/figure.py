"""Risk against coverage on the calibration sample, with the bound and the chosen point."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from demur.calibration.certify import risk_curve
from demur.calibration.promise import Target, percent
from demur.calibration.samples import Sample
from demur.gate.policy import Policy
from demur.stored import replacing


def draw_calibration(path: Path, sample: Sample, target: Target, policy: Policy | None) -> None:
    curve = risk_curve(*sample.arrays, confidence=target.confidence, measure=target.measure)
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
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
    if policy:
        seen = policy.evidence
        risk = seen.wrong / (seen.questions if target.measure == "hr" else seen.answered)
        chosen = f"Chosen: score ≥ {policy.threshold:.3g}"
        axes.plot(
            seen.answered / seen.questions, risk, "o", color="black", label=chosen, clip_on=False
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
        title=f"{len(sample.scores):,} labelled questions"
        + ("" if policy else ": no threshold certified"),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft, format="svg", metadata={"Date": None})
