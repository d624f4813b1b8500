"""One process at a time on a piece of work. The system frees the lock when a process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from demur.errors import InputError


@contextmanager
def exclusively(lock_file: Path, what: Path) -> Iterator[None]:
    try:
        with FileLock(lock_file, mode=0o600, blocking=False):
            yield
    except Timeout:
        raise InputError(f"another demur is working on {what}; wait for it, or stop it") from None
