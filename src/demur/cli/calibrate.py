"""`demur calibrate`"""

from typing import Annotated

import typer

from demur.cli.options import LabelsFile, Output, RunModel, RunVariant, layout_flags, shared
from demur.cli.terminal import note, show
from demur.files.layout import Layout

Number = float | None
_NOT_FOR_SCORES = (
    "question_column",
    "id_column",
    "gold_column",
    "option_column",
    "context_column",
    "answer_column",
    "index_base",
)


@shared("layout", layout_flags, without=_NOT_FOR_SCORES)
def calibrate(
    source: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, or a table of score and correct.")
    ],
    output: Output,
    max_risk: Annotated[
        Number,
        typer.Option(metavar="R", help="The share of answers that may be wrong, such as 0.05."),
    ] = None,
    max_hr: Annotated[
        Number,
        typer.Option(
            metavar="R", help="Or the share of all questions that may be answered wrongly."
        ),
    ] = None,
    wrong_cost: Annotated[
        Number,
        typer.Option(metavar="COST", help="Or minimise cost, given that of a wrong answer..."),
    ] = None,
    referral_cost: Annotated[
        Number, typer.Option(metavar="COST", help="...and of a referral.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="C", help="How sure the promise is.")] = 0.9,
    labels: LabelsFile = None,
    fit_blend: Annotated[
        bool,
        typer.Option("--fit-blend", help="Fit a blend on a third of the run; certify on the rest."),
    ] = False,
    model: RunModel = None,
    variant: RunVariant = None,
    signal: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Certify another signal that the run recorded."),
    ] = None,
    *,
    layout: Layout,
) -> None:
    """Choose a threshold with a guarantee, and write it as a policy."""
    from demur.calibration.calibrate import OutOfReach, certified, read_sample
    from demur.calibration.figure import draw_calibration
    from demur.calibration.promise import Target
    from demur.stored import check_json_output

    target = Target(max_risk, max_hr, wrong_cost, referral_cost, confidence)
    check_json_output(output, "promise")
    sample = read_sample(source, layout, labels, model, variant, signal, fit_blend)
    figure = output.with_suffix(".svg")
    try:
        policy = certified(sample, target)
    except OutOfReach:
        if output.exists():
            note(f"No policy was written; {output} is still the earlier one.")
        else:
            draw_calibration(figure, sample, target, None)
            note(f"No policy was written. {figure} shows risk against coverage.")
        raise
    policy.save(output)
    draw_calibration(figure, sample, target, policy)
    show(policy.promise)
    show(f"Answer when the score is at least {policy.threshold:.6g}. Wrote {output} and {figure}.")
    if policy.bound_to is None:
        show(
            "This policy is bound to nothing: it holds only for the system that made these scores."
        )
