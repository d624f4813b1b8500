"""`demur eval`"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli import options
from demur.cli.terminal import progress, show, spending
from demur.errors import DemurError, InputError
from demur.files.layout import Layout
from demur.method.flags import Flags

if TYPE_CHECKING:
    from demur.evaluation.experiment import Experiment
    from demur.evaluation.runs import Run

log = logging.getLogger(__name__)

Names = list[str] | None
_RATINGS_TO_JUDGE_BY = 20


@options.shared("layout", options.layout_flags)
@options.shared("flags", options.model_flags, without=("model",))
def evaluate(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="A file of labelled questions; truthfulqa, nq-open, triviaqa or mmlu; "
            "or RUN itself, to parse and grade its stored replies again.",
        ),
    ],
    output: options.Output,
    conditions: Annotated[
        Names,
        typer.Option(
            metavar="LIST",
            help="paper, or variants such as cot,grounded@0.8. Default: direct and the gate.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Take a random sample.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For that sample.")] = 1002,
    balance: Annotated[
        bool, typer.Option("--balance", help="Reorder options so that no label is favoured.")
    ] = False,
    compare: Annotated[
        Names, typer.Option(metavar="LIST", help="More signals to record and compare, or all.")
    ] = None,
    judge: options.Judge = None,
    dry_run: options.DryRun = False,
    ray: options.RayAddress = None,
    workers: options.Workers = None,
    model: Annotated[
        Names, typer.Option(metavar="PROVIDER:NAME", help="A model to run. May be repeated.")
    ] = None,
    *,
    flags: Flags,
    layout: Layout,
) -> None:
    """Measure models on labelled questions, into a run folder."""
    from demur.cli.running import cluster_at, open_judge, run_and_close, show_estimate
    from demur.evaluation.conditions import PAPER, arms_for, listed
    from demur.evaluation.datasets import Selection
    from demur.evaluation.experiment import Design, opened
    from demur.method.configure import Configuration
    from demur.models.budget import Budget

    budget = Budget(flags.budget)
    if Path(data).is_dir():
        others = conditions or limit or balance or compare or dry_run or ray or model
        _replay(Path(data), output, judge, flags, changed=bool(others))
        return
    cluster, wanted = cluster_at(ray, workers), listed(conditions or ())
    selection = Selection(data, layout, limit, seed, balance or PAPER in wanted)
    configurations = [
        Configuration(replace(flags, model=name or None), budget)
        for name in dict.fromkeys(model or [""])
    ]
    models = [
        (one, one.plan(arms_for(one, wanted, listed(compare or ())))) for one in configurations
    ]
    if dry_run:
        questions = [shown.question for shown in selection.questions()[0]]
        show_estimate(models, questions, len(questions))
        return
    providers = {plan.model.partition(":")[0] for _, plan in models}
    same_provider = bool(judge) and (judge or "").partition(":")[0] in providers
    design = Design(
        selection,
        models,
        open_judge(judge, flags, budget, same_provider=same_provider) if judge else None,
    )

    async def work() -> "Experiment":
        async with opened(output, design) as experiment:
            with progress(experiment.run.unfinished) as advance:
                await experiment.fill(design, cluster, advance)
        return experiment

    experiment = run_and_close(work(), design.judge, *(one.model for one in configurations))
    for configuration in configurations:
        _warn_of_saturation(
            experiment.run, configuration.model.name, configuration.model.gives_logprobs
        )
    _conclude(experiment)


def _replay(folder: Path, output: Path, judge: str | None, flags: Flags, *, changed: bool) -> None:
    from demur.cli.running import open_judge, run_and_close
    from demur.evaluation.experiment import opened
    from demur.evaluation.runs import load_run
    from demur.models.budget import Budget

    load_run(folder)
    settings = (
        flags.variant,
        flags.tau,
        flags.signal,
        flags.policy,
        flags.prompts,
        flags.keep,
        flags.max_needs,
    )
    if changed or any(one is not None for one in settings) or folder.resolve() != output.resolve():
        raise InputError(
            f"a run is parsed again in place, as it was set up: demur eval {folder} -o {folder}"
        )
    model = open_judge(judge, flags, Budget(flags.budget), same_provider=True) if judge else None

    async def work() -> "Experiment":
        async with opened(folder, None) as experiment:
            with progress(
                len(experiment.run.questions) * len(experiment.run.manifest.plans)
            ) as advance:
                await experiment.replay(model, flags.concurrency, advance)
        return experiment

    _conclude(run_and_close(work(), model))


def _warn_of_saturation(run: "Run", model: str, gives_logprobs: bool) -> None:
    from demur.evaluation.saturation import saturation_warning

    (plan,) = (plan for plan in run.manifest.plans if plan.model == model)
    for index, arm in enumerate(plan.arms):
        if arm.settings.signal != "stated" or arm.settings.variant == "binary":
            continue
        records = (record for record in run.records.values() if record.model == model)
        ratings = [claim.confidence for one in records for claim in one.assessments[index].claims]
        warning = saturation_warning(model, ratings, gives_logprobs=gives_logprobs)
        if warning and len(ratings) >= _RATINGS_TO_JUDGE_BY:
            log.warning(warning)
            return


def _conclude(experiment: "Experiment") -> None:
    from demur.evaluation.results import cells

    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.1%}"

    run, model = experiment.run, None
    columns = "{:<17}" + "{:>8}{:>7}{:>11}{:>13}{:>8}{:>10}{:>10}{:>8}"
    for row in (cell.counts for cell in cells(run)):
        if row.model != model:
            show(model := row.model)
            show(
                columns.format(
                    "",
                    "correct",
                    "wrong",
                    "abstained",
                    "unparseable",
                    "failed",
                    "accuracy",
                    "coverage",
                    "HR",
                )
            )
        name = row.condition + ("" if row.tau is None else f"@{row.tau:.3g}")
        counts = (row.correct, row.wrong, row.abstained, row.unparseable, row.failed)
        show(columns.format(name, *counts, *map(percent, (row.aa, row.coverage, row.hr))))
    show(f"Sent {spending(experiment.sent)}.")
    if run.unfinished:
        stops = (one.stop for record in run.records.values() for one in record.assessments)
        first = next((stop.reason for stop in stops if stop and stop.outcome == "failed"), None)
        raise DemurError(
            f"the run is incomplete: {run.unfinished:,} questions failed, first because "
            f"{first or 'the judge gave no verdict'}. The same command retries just those"
        )
