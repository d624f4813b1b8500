"""A relative path in a configuration file starts from that file's folder."""

import os
from pathlib import Path
from typing import Any

# Path's own methods raise for an unknown user, and for a name that is too long.
from_home, is_file, is_folder = os.path.expanduser, os.path.isfile, os.path.isdir


def beside(file: Path, option: str, value: Any) -> Any:
    def placed(path: str | Path) -> str:
        # Path would drop a leading "./", which is part of the name that a policy binds.
        return os.path.join(os.path.dirname(file), from_home(path))  # noqa: PTH118, PTH120

    def policy(given: str) -> str:
        name, equals, path = given.partition("=")
        return f"{name}={placed(path)}" if equals and not is_file(placed(given)) else placed(given)

    match option:
        case _ if isinstance(value, Path):
            return Path(placed(value))
        case "policy":
            return list(map(policy, value))
        case "database" if "://" not in value and value != ":memory:":
            return placed(value)
        case "signal" if value.lower().endswith(".json") or is_file(placed(value)):
            return placed(value)
        case "model" | "verifier" if is_folder(folder := placed(value.removeprefix("local:"))):
            return f"local:{folder}"
    return value
