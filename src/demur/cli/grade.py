"""`demur grade`"""

from typing import Annotated

import typer

from demur.cli.options import CALLS, Judge, Output, with_layout, with_settings
from demur.cli.terminal import incomplete, show
from demur.errors import DemurError, InputError
from demur.files.layout import Layout
from demur.gate.settings import Settings
from demur.progress import progress


@with_layout("question_column", "gold_column")
@with_settings("base_url", "style", *CALLS)
def grade(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Rows of question, gold and answer.")],
    output: Output,
    judge: Judge = None,
    *,
    settings: Settings,
    layout: Layout,
) -> None:
    """Mark open answers right or wrong, in a new column named correct."""
    from demur.batch.accounts import accounted
    from demur.batch.progress import progress_of
    from demur.cli.running import open_judge, run_and_close
    from demur.evaluation.grading.answer_sheet import AnswerSheet, grade_sheet
    from demur.evaluation.grading.grader import NOT_BY_RULES, Grader
    from demur.files.output import check_output
    from demur.formats.calls import JUDGES_PROGRESS_FILE
    from demur.models.wrappers.budget import Budget

    check_output(output, file)
    sheet = AnswerSheet(file, layout, settings.style)
    if sheet.full and not judge:
        raise InputError(
            f"{NOT_BY_RULES}; give --judge, or have a person fill a column named correct"
            + ("" if settings.style else ". If these are short answers, give --style short")
        )
    budget = Budget(settings.budget)
    model = open_judge(judge, settings, budget, same_provider=True) if judge else None
    with progress_of(output) as kept:
        with (
            accounted(kept.folder / JUDGES_PROGRESS_FILE, with_prompts=False) as accounts,
            progress(sheet.size) as advance,
        ):
            accounts.keep(budget)
            grader = Grader(model and accounts.journal.around(model), sheet.full)
            work = grade_sheet(sheet, kept.rows, grader, settings.concurrency, advance)
            tally = run_and_close(work, grader.judge)
        rows = kept.deliver(whole=not tally["not graded"])
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in tally.most_common())
    show(f"{rows}: {counts}, by {grader.name}")
    if tally["not graded"]:
        raise DemurError(
            f"{incomplete(rows, output)}: the judge gave no verdict where `correct` is empty"
        )
