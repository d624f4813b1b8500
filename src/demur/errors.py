"""The errors that users see. Each message is one line: the cause, then the remedy."""

import importlib.util

_names_flags = False


class DemurError(Exception):
    """Work could not be finished. It is the base of all of demur's errors, and its message gives
    the cause and the remedy. The command exits with 1.

    >>> try:
    ...     Policy.load("missing.json")
    ... except DemurError as error:
    ...     print(error)
    cannot read the policy missing.json: No such file or directory
    """


class InputError(DemurError, ValueError):
    """A wrong argument, question or file. The command exits with 2.

    >>> Demur(my_model, threshold=90)
    Traceback (most recent call last):
    demur.errors.InputError: threshold is 90; give a threshold from 0 to 1, such as 0.9
    """


class ModelError(DemurError):
    """The model cannot serve any further call: a bad key, no credit, no server, a spent budget.

    `Demur.ask_many` raises it, where `Demur.ask` returns a `failed` decision.

    >>> gate = Demur("ollama:llama3", base_url="http://127.0.0.1:9", price=(1, 1), budget=0)
    >>> gate.ask_many(["Which planet is red?"])
    Traceback (most recent call last):
    demur.errors.ModelError: the budget of $0 is too small; raise budget and run again
    """


def name_flags_in_messages() -> None:
    """For a process that was started by the command, whose user knows settings as flags."""
    global _names_flags
    _names_flags = True


def setting(name: str, value: str | bool | None = None) -> str:
    """A setting as its user writes it: `max_needs` in Python, and `--max-needs` in a command."""
    if not _names_flags:
        return name if value is None else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    return f"--{flag}" if value is None else f"--{flag} {value}"


def require_extra(extra: str, *modules: str) -> None:
    """Refuse, naming the extra to install, unless all of `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{module} is not installed; add the extra '{extra}': "
                f"run pip install '.[{extra}]' in demur's folder"
            )
