"""The errors that users see. Each message is one line: the cause, then the remedy."""

import importlib.util


class DemurError(Exception):
    """Work could not be finished. The command exits with 1."""


class InputError(DemurError, ValueError):
    """A wrong setting, question or file. The command exits with 2."""


class ModelError(DemurError):
    """The model cannot serve any further call: a bad key, no credit, no server, a spent budget."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuse, naming the extra to install, unless all of `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{module} is not installed; add the extra '{extra}': "
                f"run pip install '.[{extra}]' in demur's folder"
            )
