"""What commands print. Results go to standard output, and all else to standard error."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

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


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


def incomplete(rows: Path, output: Path) -> str:
    kept = "" if rows == output else f", so the earlier {output} is kept"
    return f"{rows} is incomplete{kept}"


def spending(usage: "Usage") -> str:
    return (
        f"{usage.calls:,} calls, {usage.input_tokens:,} tokens in, "
        f"{usage.output_tokens:,} out, {dollars(usage.cost)}"
    )
