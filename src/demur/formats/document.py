"""What the stored types share: converting them, and reading and writing them as JSON files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from demur.errors import InputError
from demur.stored import read_stored, refuse_newer, replacing

Target = TypeVar("Target", bound=BaseModel)


class Stored(BaseModel):
    # Built on first use, since a command reads few of these types.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def is_none(value: object) -> bool:
    """For `exclude_if`: a field that is seldom set then changes no earlier digest."""
    return value is None


def convert(value: object, target: type[Target]) -> Target:
    """Between a stored and a runtime type whose fields have the same names.

    Only the target's fields are read, so a field added at run time reaches no file.
    """
    return target.model_validate(value, from_attributes=True)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def load_json(path: Path, name: str, versions: Sequence[type[Target]]) -> Target:
    """Read a file as the one of `versions`, oldest first, that its `format_version` names."""
    try:
        data = read_stored(path)
    except OSError as error:
        raise InputError(f"cannot read the {name} {path}: {error.strerror}") from error
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a demur {name}: it is not JSON") from error
    version = document.get("format_version", 0) if isinstance(document, dict) else 0
    refuse_newer(version, len(versions), str(path))
    if not version:
        raise InputError(f"{path} is not a demur {name}: it has no format_version")
    try:
        return versions[version - 1].model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path} is not a demur {name}: {first_problem(error)}") from error


def save_json(path: Path, document: BaseModel) -> None:
    with replacing(path) as draft:
        draft.write_text(document.model_dump_json(indent=1) + "\n", encoding="utf-8")
