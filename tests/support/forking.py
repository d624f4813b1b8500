"""The real command in a process of its own, forked from one that has already imported everything.

Most of a short command's time goes to imports. They take as long here, but only once, so this pays
only in the whole suite, which runs under xdist. Elsewhere every command starts a new Python.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection

PAYS = "PYTEST_XDIST_WORKER" in os.environ
_FORKS = multiprocessing.get_context("forkserver")


def start():
    """Before any test changes the folder or the environment."""
    forkserver.set_forkserver_preload([__name__, "tests.support.preloaded"])
    forkserver.ensure_running()


def popen(line, forked=True, **how):
    """As `subprocess.Popen` with `text`, for a line that `command` made.

    A forked command holds all that was imported, so a test of its memory needs a new one.
    """
    return _Forked(line, **how) if PAYS and forked else subprocess.Popen(line, text=True, **how)


class _Forked:
    def __init__(self, line, stdin=None, stdout=None, stderr=None, cwd="."):
        ours, theirs = zip(*map(_ends, range(3), (stdin, stdout, stderr)), strict=True)
        self.stdin, self.stdout, self.stderr = ours
        settings = line[line.index("demur") :], dict(os.environ), cwd, theirs
        self._process = _FORKS.Process(target=_command, args=settings)
        self._process.start()
        self.pid = self._process.pid
        for end in theirs:
            end.close()

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("demur", timeout)
        return self.returncode

    def communicate(self, input=None, timeout=None):
        with ThreadPoolExecutor() as pool:
            pool.submit(_feed, self.stdin, input or "")
            written = pool.map(_drain, (self.stdout, self.stderr))
            try:
                self.wait(timeout)
            finally:
                self.kill()
            return tuple(written)

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            if self.returncode is None:
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _ends(number, given):
    """Our end of a standard stream, if it is a pipe, and the command's."""
    if given == subprocess.PIPE:
        theirs, ours = os.pipe()[:: -1 if number else 1]
        return os.fdopen(ours, "r" if number else "w"), Connection(theirs)
    descriptor = number if given is None else given if isinstance(given, int) else given.fileno()
    return None, Connection(os.dup(descriptor))


def _feed(pipe, text):
    if pipe:
        with suppress(BrokenPipeError), pipe:
            pipe.write(text)


def _drain(pipe):
    if pipe and not pipe.closed:
        with pipe:
            return pipe.read()
    return None


def _command(arguments, environment, folder, streams):
    from demur.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.argv = open(0), arguments  # noqa: SIM115
    main()
