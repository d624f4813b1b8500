"""What all stored things share: a format version, hashes, and writes that are whole or absent."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from demur.errors import InputError

Stored = TypeVar("Stored", bound=BaseModel)


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def refuse_newer(found: object, known: int, what: str) -> None:
    if isinstance(found, int) and found > known:
        raise InputError(
            f"{what} has format version {found} and this demur reads up to {known}; upgrade demur"
        )


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def load_json(path: Path, kind: type[Stored]) -> Stored:
    """Read a stored document whose class has a `format_version` field."""
    name = kind.__name__.lower()
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the {name} {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a demur {name}: it is not JSON") from error
    if not isinstance(document, dict) or "format_version" not in document:
        raise InputError(f"{path} is not a demur {name}: it has no format_version")
    refuse_newer(document["format_version"], kind.model_fields["format_version"].default, str(path))
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path} is not a demur {name}: {first_problem(error)}") from error


def check_json_output(path: Path, field: str) -> None:
    """Refuse to write over anything but an earlier document of the kind that has `field`."""
    if path.suffix.lower() != ".json" or path.is_dir():
        raise InputError(f"{path} is not a name for a JSON file; give -o one that ends in .json")
    if path.exists() and path.stat().st_size and f'"{field}":'.encode() not in path.read_bytes():
        raise InputError(f"{path} exists and holds something else; give -o another name")


def save_json(path: Path, document: BaseModel) -> None:
    with replacing(path) as draft:
        draft.write_text(document.model_dump_json(indent=1) + "\n", encoding="utf-8")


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
