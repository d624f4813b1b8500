"""Showing how far long work has come, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(total: int, unit: str = "questions") -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and now and then a line in a log."""
    if not total or not (sys.stderr and sys.stderr.isatty()):
        done, last = 0, time.monotonic()

        def count() -> None:
            nonlocal done, last
            done += 1
            if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                with suppress(OSError):
                    print(f"{done:,} of {total:,} {unit}", file=sys.stderr)

        yield count
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), unit, bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
