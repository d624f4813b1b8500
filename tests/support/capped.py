"""The real `demur` command in a process of its own, with a cap on its memory."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MOST_MB = 500
# The cap counts memory that libraries reserve and never touch, so it lies above `MOST_MB`.
CAP_MB = 1_500
_COMMAND = "from demur.cli.main import main; main()"


class Ended(NamedTuple):
    code: int
    out: str
    err: str
    peak_mb: float
    seconds: float
    cpu_seconds: float


def run_capped(*arguments, cap_mb=CAP_MB, stdin=subprocess.DEVNULL, env=None, cwd=None, timeout=60):
    """Run `demur` with these arguments. `env` is added to this process's environment."""
    # Each thread of a numerical library reserves memory, and their number follows the machine.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **(env or {})}
    with tempfile.TemporaryDirectory() as scratch:
        usage = Path(scratch, "usage.json")
        with subprocess.Popen(
            [sys.executable, "-P", __file__, usage, str(cap_mb), *map(str, arguments)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=cwd,
            errors="backslashreplace",
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        return Ended(out=out, err=err, **json.loads(usage.read_text()))


def assert_refused(ended, limit, code=2):
    """The command named `limit`, with no traceback, and within `MOST_MB`."""
    assert "Traceback" not in ended.err, ended.err[-2000:]
    assert limit in " ".join(ended.err.split()), ended.err[-2000:]
    assert ended.code == code, ended.code
    assert ended.peak_mb < MOST_MB, ended.peak_mb


def _measure(usage, cap_mb, *arguments):
    """A process inherits its parent's peak, so this small one starts the command."""
    cap = int(cap_mb) * 10**6
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    start = time.monotonic()
    code = subprocess.call([sys.executable, "-P", "-c", _COMMAND, *arguments])
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured = {
        "code": code,
        "peak_mb": used.ru_maxrss * 1024 / 10**6,
        "seconds": time.monotonic() - start,
        "cpu_seconds": used.ru_utime + used.ru_stime,
    }
    Path(usage).write_text(json.dumps(measured))


if __name__ == "__main__":
    _measure(*sys.argv[1:])
