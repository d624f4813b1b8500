"""`demur answer`"""

from typing import Annotated, get_args

import typer

from demur.cli.options import DryRun, Output, RayAddress, Workers, layout_flags, model_flags, shared
from demur.cli.terminal import note, progress, show, spending
from demur.errors import DemurError, ModelError
from demur.files.layout import Layout
from demur.method.flags import Flags


@shared("layout", layout_flags, without=("gold_column", "index_base"))
@shared("flags", model_flags)
def answer(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The questions, or - for standard input.")
    ],
    output: Output,
    dry_run: DryRun = False,
    ray: RayAddress = None,
    workers: Workers = None,
    *,
    flags: Flags,
    layout: Layout,
) -> None:
    """Answer a file of questions, into a .csv, .tsv, .xlsx or .jsonl file."""
    from demur.batch.answers import Tally, answer_file, progress_folder
    from demur.cli.running import cluster_at, run_and_close, show_estimate
    from demur.files.output import check_output
    from demur.files.questions import read_questions
    from demur.method.answerer import Answerer
    from demur.method.configure import Configuration, cache_path
    from demur.method.decision import Outcome

    check_output(output, file, *filter(None, [cache_path(flags)]))
    cluster = cluster_at(ray, workers)
    questions = read_questions(file, layout, labelled=False)
    answerer = Answerer(Configuration(flags))
    if dry_run:
        asked = (item.question for item in questions)
        show_estimate([(answerer.configuration, answerer.plan)], asked, len(questions))
        return
    tally = Tally()
    try:
        with progress(len(questions)) as advance:
            work = answer_file(answerer, questions, output, tally, cluster=cluster, advance=advance)
            run_and_close(work, answerer.model)
    except ModelError:
        if tally.sent.calls:
            note(
                f"Stopped after {spending(tally.sent)}; all are kept in {progress_folder(output)}."
            )
        raise
    outcomes = get_args(Outcome)
    show(f"{output}: " + ", ".join(f"{tally.outcomes[name]:,} {name}" for name in outcomes))
    show(f"Sent {spending(tally.sent)}.")
    if tally.first_failure:
        raise DemurError(
            f"{output} is incomplete: {tally.outcomes['failed']:,} failed, first "
            f"{tally.first_failure}. The same command retries just those"
        )
