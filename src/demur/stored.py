"""What all stored things share: a format version, hashes, and writes that are whole or absent."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demur.errors import InputError


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def refuse_newer(found: object, known: int, what: str) -> None:
    if isinstance(found, int) and found > known:
        raise InputError(
            f"{what} has format version {found} and this demur reads up to {known}; upgrade demur"
        )


def check_json_output(path: Path, field: str) -> None:
    """Refuse to write over anything but an earlier document of the kind that has `field`."""
    if path.suffix.lower() != ".json" or path.is_dir():
        raise InputError(f"{path} is not a name for a JSON file; give -o one that ends in .json")
    if path.exists() and path.stat().st_size and f'"{field}":'.encode() not in path.read_bytes():
        raise InputError(f"{path} exists and holds something else; give -o another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
