"""What all charts share: colours, axes, and saving as SVG and PDF."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from demur.gate.variants import UNCHECKED, VARIANTS
from demur.report.parts import Chart
from demur.report.studies.study import Study

# Okabe and Ito's colours, which stay apart for colour-blind readers, and some of Paul Tol's.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#44aa99", "#661100", "#aa4499"),
)
INK, GREY = "#1f2933", "#7b8794"
RANDOM = "Abstaining at random"
_WIDTH = 9.6
_MARKERS = "os^DvPX"
_GATES = ["grounded", "critical", "adaptive", "one-call", "binary", "stated-once", "cot-abstain"]
_DIRECT = {"color": GREY, "marker": "p"}
_BASELINES = {"direct": _DIRECT, UNCHECKED: _DIRECT, "cot": {"color": INK, "marker": "h"}}
_LABEL_CHARACTERS = 44
_STYLE: Any = {
    # Names come from users' files, and a $ in one is not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "demur",
    "pdf.fonttype": 42,
    "font.size": 9.5,
    "figure.constrained_layout.w_pad": 0.09,
    # A fixed height spares measuring every axis again for each title.
    "axes.titley": 1.0,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e9edf1",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "lines.markersize": 5.5,
    "lines.linewidth": 1.6,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}


def look_of(study: Study, variant: str) -> dict[str, Any]:
    """A variant has the same colour and marker in every chart."""
    if variant in _BASELINES:
        return _BASELINES[variant]
    order = [*_GATES, *(one.name for one in study.headline if one.name not in VARIANTS), variant]
    place = order.index(variant)
    return {"color": PALETTE[place % len(PALETTE)], "marker": _MARKERS[place % len(_MARKERS)]}


def label(name: object) -> str:
    """Short, and without the control characters that an SVG file cannot hold."""
    text = "".join(mark if mark.isprintable() else " " for mark in str(name))
    half = _LABEL_CHARACTERS // 2
    return text if len(text) <= _LABEL_CHARACTERS else f"{text[: half - 1]}…{text[-half:]}"


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            lambda share, _: f"{round(share * 100, 3):zg}%" if 0 <= round(share, 6) <= 1 else ""
        )


def rendered(chart: Chart, warning: str | None) -> dict[str, bytes]:
    """The chart's file in each format."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A browser draws such letters from its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH, chart.height), layout="constrained")
        chart.draw(figure)
        # One entry for each label in any of the panels.
        entries = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        if named := {name: handle for panel in entries for handle, name in panel}:
            names = sorted(named, key=lambda name: name == RANDOM)
            handles = [named[name] for name in names]
            figure.legend(handles, names, loc="outside lower center", ncols=chart.legend_columns)
        if warning:
            figure.suptitle(warning, color="#b42318", fontsize=10)
        for ending, metadata in undated.items():
            with io.BytesIO() as file:
                figure.savefig(file, format=ending, metadata=metadata)
                files[ending] = file.getvalue()
            # Laying out is half of the work, and once is enough.
            figure.set_layout_engine(None)
    return files
