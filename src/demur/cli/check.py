"""`demur check`"""

from dataclasses import replace
from typing import Annotated

import typer

from demur.cli.answer import decide_file
from demur.cli.options import DryRun, Output, RayAddress, Workers, layout_flags, model_flags, shared
from demur.files.layout import Layout
from demur.gate.settings import FOR_SOURCES, Settings


@shared("layout", layout_flags, without=("gold_column", "option_column", "index_base"))
@shared("settings", model_flags, without=("variant", "signal", "keep", "max_needs", *FOR_SOURCES))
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

    settings = replace(settings, variant="check")
    decide_file(read_answers, file, layout, settings, output, dry_run, ray, workers)
