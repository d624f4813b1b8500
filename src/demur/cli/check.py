"""`demur check`"""

from typing import Annotated

import typer

from demur.cli.answer import decide_file
from demur.cli.options import (
    CLAIMS,
    MESSAGES,
    SOURCES,
    DryRun,
    Output,
    RayAddress,
    Workers,
    with_layout,
    with_settings,
)
from demur.files.layout import Layout
from demur.gate.settings import Settings


@with_layout("question_column", "context_column", "answer_column", "id_column", *MESSAGES)
@with_settings(without=("variant", *CLAIMS, *SOURCES))
def check(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="Rows of answer with context and any question, or with messages. - is stdin.",
        ),
    ],
    output: Output,
    dry_run: DryRun = False,
    ray: RayAddress = None,
    workers: Workers = None,
    *,
    settings: Settings,
    layout: Layout,
) -> None:
    """Check a file of answers against their sources, sentence by sentence."""
    from demur.files.given_answers import read_answers

    decide_file(read_answers, file, layout, settings, output, dry_run, ray, workers)
