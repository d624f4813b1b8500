"""Standard streams that are closed, full, or a pipe whose reader has gone."""

import os
import sys
from typing import TextIO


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
