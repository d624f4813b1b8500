"""What commands print. Results go to standard output, and all else to standard error."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from demur.core.decision import Usage

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a model or a file must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def show(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), flush=True)


def note(text: str) -> None:
    # Work goes on when no one is left to read about it.
    with suppress(OSError):
        print(printable(text), file=sys.stderr)


def stand_in_for_closed() -> None:
    """This also keeps a file of ours from being opened under a standard stream's number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: PTH123, SIM115


def drop_what_cannot_be_written(stream: TextIO) -> None:
    """Otherwise Python tries again as it exits, and prints the exception."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def incomplete(rows: Path, output: Path) -> str:
    kept = "" if rows == output else f", so the earlier {output} is kept"
    return f"{rows} is incomplete{kept}"


def spending(usage: "Usage") -> str:
    cost = usage.cost
    dollars = "cost unknown" if cost is None else f"${cost:,.{4 if 0 < cost < 1 else 2}f}"
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{usage.calls:,} calls, {tokens}, {dollars}"
