"""How a user's own function or model object is told from others, in a cache and in a policy."""

import dis
import inspect
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

from demur.errors import InputError
from demur.stored import digest


@dataclass(frozen=True)
class Named:
    """Your own model or signal, under a name that a cache, a run and a policy can store.

    `name` is your word that `target` behaves as it did when the name was last used. demur notices
    a change to a function's own code, but not to what the function calls, so change the name when
    that changes. `target` is a function, or a pydantic-ai model.

    >>> gate = Demur(Named("support-bot-3", my_model))
    >>> gate.ask("Which planet is red?").answer
    'Mars'
    """

    name: str
    target: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip() and self.name.isprintable()):
            raise InputError("Named takes a name of one line first, then the function or model")


def fingerprint(function: object) -> str:
    """A hash of a function's code, and of the texts and numbers that it is configured with."""
    return digest(_description(function, set()))[:16]


def _description(value: Any, seen: set[int]) -> object:
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, tuple):
        return [_description(item, seen) for item in value]
    if isinstance(value, frozenset):
        return sorted(str(_description(item, seen)) for item in value)
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _description(value.co_consts, seen)]
    if isinstance(value, partial):
        return _description((value.func, value.args, *sorted(value.keywords.items())), seen)
    if inspect.ismethod(value):
        return _description(value.__func__, seen)
    if not inspect.isfunction(value):
        # Lists, dicts and other objects change as a program runs, so only their type counts.
        method = inspect.getattr_static(type(value), "__call__", None)
        own_code = _description(method, seen) if inspect.isfunction(method) else None
        return [(value if inspect.isbuiltin(value) else type(value)).__qualname__, own_code]
    if id(value) in seen:
        return value.__name__
    seen.add(id(value))
    defaults = (value.__defaults__, *sorted((value.__kwdefaults__ or {}).items()))
    return [_code(value, seen), _description((defaults, *_variables(value)), seen)]


def _code(function: Any, seen: set[int]) -> object:
    """The source where there is one, since bytecode differs between versions of Python."""
    try:
        if function.__code__.co_name != "<lambda>":  # a lambda's source is its whole line
            return inspect.getsource(function.__code__)
    except OSError:
        pass
    return _description(function.__code__, seen)


def _variables(function: Any) -> list[tuple[str, object]]:
    """The outer variables that the function reads and never sets, less other modules' functions."""
    outer = inspect.getclosurevars(function)
    constants = {
        name: value
        for name, value in outer.globals.items()
        if not callable(value) or getattr(value, "__module__", None) == function.__module__
    }
    assignments = ("STORE_GLOBAL", "STORE_DEREF")
    changed = {one.argval for one in dis.get_instructions(function) if one.opname in assignments}
    variables = constants | dict(outer.nonlocals)
    return [(name, variables[name]) for name in sorted(variables.keys() - changed)]
