"""The `demur` command. Each command imports what it needs when it runs, to keep `--help` quick."""

import gc
import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from demur.cli.help import Command, Commands
from demur.cli.terminal import drop_what_cannot_be_written, note, show, stand_in_for_closed
from demur.errors import DemurError, InputError, name_flags_in_messages
from demur.version import __version__

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in (
    *("ask", "answer", "check", "index", "evaluate", "grade"),
    *("report", "blend", "label", "calibrate", "serve", "doctor"),
):
    # Each command is a function in a module of its name.
    command = getattr(import_module(f"demur.cli.{name}"), name)
    app.command(name.replace("evaluate", "eval"), cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"demur {__version__}")
        raise typer.Exit


@app.callback()
def _demur(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Make a language model answer only when it has grounds to."""


class _OneLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(f"{record.levelname.lower()}: {record.getMessage()}")


def _say(message: str) -> None:
    note(" ".join(message.splitlines()))


def main() -> None:
    stand_in_for_closed()
    name_flags_in_messages()
    # Charts go to files. Jupyter names a backend that only its own Python can load.
    os.environ.pop("MPLBACKEND", None)
    # Searches for cycles would take a tenth of a batch's time, and find none among the imports.
    gc.set_threshold(100_000)
    gc.freeze()
    logging.getLogger("demur").handlers = [_OneLine()]
    logging.getLogger("demur").setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        app(prog_name="demur")
    except DemurError as error:
        _say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        _say(
            f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
        sys.exit(1)
    except MemoryError:
        _say("error: memory ran out; split the input, or give demur more memory")
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == 130:
            _say("interrupted; the same command carries on from here")
            # A model may be in the middle of a long step, on a thread that cannot be stopped.
            os._exit(130)
        raise
    finally:
        drop_what_cannot_be_written(sys.stdout)
        drop_what_cannot_be_written(sys.stderr)
        # Python would search every module's objects for cycles as it ends.
        gc.freeze()
