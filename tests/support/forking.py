"""The real command in a process of its own, forked from one that has already imported everything.

Most of a short command's time goes to imports. They take as long here, but only once, so this pays
only in the whole suite, which runs under xdist. Elsewhere every command starts a new Python.
"""

import multiprocessing
import os
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing import forkserver
from subprocess import CompletedProcess, TimeoutExpired

PAYS = "PYTEST_XDIST_WORKER" in os.environ
_FORKS = multiprocessing.get_context("forkserver")


def start():
    """Before any test changes the folder or the environment."""
    forkserver.set_forkserver_preload([__name__, "tests.support.preloaded"])
    forkserver.ensure_running()


def run_forked(arguments, stdin, timeout):
    """As `subprocess.run` with `capture_output` and `text`. Standard input is a pipe."""
    reading, writing = _FORKS.Pipe(duplex=False)
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        streams = reading, out.name, err.name
        process = _FORKS.Process(target=_command, args=[arguments, dict(os.environ), *streams])
        process.start()
        reading.close()
        threading.Thread(target=_feed, args=[writing, stdin or ""], daemon=True).start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise TimeoutExpired(arguments, timeout)
        return CompletedProcess(arguments, process.exitcode, out.read(), err.read())


def _feed(pipe, text):
    with pipe, suppress(BrokenPipeError), open(pipe.fileno(), "w", closefd=False) as file:
        file.write(text)


def _command(arguments, environment, stdin, out, err):
    from demur.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    os.dup2(stdin.fileno(), 0)
    os.dup2(os.open(out, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(err, os.O_WRONLY | os.O_APPEND), 2)
    sys.stdin, sys.argv = open(0), ["demur", *arguments]  # noqa: SIM115
    main()
