"""Reading single keys from a terminal."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# An arrow key sends letters too, and its B must not count as the key B.
_ESCAPE = re.compile(r"\x1b(?:\[+[0-9;]*.|O.|.)?")


@contextmanager
def key_presses() -> Iterator[Iterator[str]]:
    """In lower case, until the input ends. They are not echoed, and need no Enter."""
    if sys.platform == "win32":
        import typer

        yield (typer.getchar().lower() for _ in iter(int, 1))
    else:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        before = termios.tcgetattr(terminal)
        try:
            # Keys typed before now are dropped, since they were about no answer.
            tty.setcbreak(terminal)
            chunks = iter(lambda: os.read(terminal, 1024).decode(errors="ignore"), "")
            yield (key for chunk in chunks for key in _ESCAPE.sub("", chunk).lower())
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
