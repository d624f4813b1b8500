"""A real PostgreSQL server on loopback, with a data folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.programs import free_port, require_program


def _programs():
    """Debian keeps the server's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else Path(require_program("initdb")).resolve()
    return initdb, initdb.with_name("postgres")


@contextmanager
def postgres_server():
    """Yields the URL of an empty database."""
    initdb, postgres = _programs()
    port = free_port()
    url = f"postgresql://demur@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory() as folder:
        how = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        setup = ["--username=demur", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *setup], check=True, stdout=subprocess.DEVNULL, **how)
        address = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        process = subprocess.Popen([postgres, "-D", "data", *address], **how)
        try:
            _wait_for(url, process)
            yield url
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _wait_for(url, process):
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
