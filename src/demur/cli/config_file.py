"""`--config FILE`: a command's options from a TOML file. Its parameters say which there are."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from typer.core import TyperOption

from demur.cli.config_paths import beside
from demur.cli.config_secrets import refuse_secrets
from demur.cli.options import Command
from demur.errors import InputError

_MAX_BYTES = 64 * 1024
_LONGEST_NAME = 40
# A flag also overrides the file's other way of saying the same thing.
_RIVALS = ({"cache", "no_cache"}, {"docs", "retriever"})


def configurable(command: Command) -> Command:
    """For a command that has the parameters `context` and `config`."""

    @wraps(command)
    def configured(**given: Any) -> None:
        context, file = given["context"], given["config"]
        if file is None:
            return command(**given)
        flags = {name for name in context.params if _is_flagged(context, name)}
        overridden = flags.union(*(rivals for rivals in _RIVALS if rivals & flags))
        options = _options_in(file, context, get_type_hints(command))
        taken = {name: value for name, value in options.items() if name not in overridden}
        with _blaming(file, taken):
            return command(**given | taken)

    return configured


def _is_flagged(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


@contextmanager
def _blaming(file: Path, taken: Mapping[str, object]) -> Iterator[None]:
    """The command's own errors name flags, which this user never typed."""
    try:
        yield
    except InputError as error:
        named = dict.fromkeys(re.findall(r"--([a-z-]+)", str(error)))
        if from_file := [flag for flag in named if flag.replace("-", "_") in taken]:
            raise InputError(f"{error} ({file} sets {', '.join(from_file)})") from error
        raise


def _options_in(file: Path, context: typer.Context, types: Mapping[str, Any]) -> dict[str, Any]:
    known = {
        flag.removeprefix("--").replace("-", "_"): one
        for one in context.command.params
        if isinstance(one, TyperOption) and one.name != "config"
        for flag in one.opts
    }
    options: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    try:
        for written, value in _document(file).items():
            name, shown = written.strip(" -").lower().replace("-", "_"), written[:_LONGEST_NAME]
            refuse_secrets(name, value, is_option=name in known)
            if isinstance(value, dict):
                raise InputError(f"{shown!r} is a table; write each option as a line name = value")
            if name not in known:
                nearest = difflib.get_close_matches(name[:_LONGEST_NAME], known, 1, cutoff=0)[0]
                raise InputError(f"{shown!r} is no option; the nearest is {_dashed(nearest)}")
            if (name := str(known[name].name)) in spellings:
                raise InputError(f"{spellings[name]} and {shown} are one option; keep one")
            spellings[name] = shown
            options[name] = beside(file, name, _checked(value, known[name], types[name], context))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return options


def _document(file: Path) -> dict[str, Any]:
    from demur.core.text.encoding import encoding_of

    try:
        with file.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}; give --config a TOML file") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"it is larger than {_MAX_BYTES // 1024} KiB; give --config a TOML file")
    try:
        text = content.decode(encoding_of(content) or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise InputError("it is not text; save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(_syntax_fault(text, error)) from None


def _syntax_fault(text: str, error: Exception) -> str:
    """It names the line's option, and never quotes the rest of the line, which may be a key."""
    lines = text.split("\n")
    place = re.search(r"at line (\d+)", str(error))
    line = lines[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    what = "it"
    if named := re.match(rf"\s*([\w-]{{1,{_LONGEST_NAME}}})\s*[=:]", line):
        refuse_secrets(named[1].lower().replace("-", "_"), None, is_option=False)
        what = f"the line of {named[1]}"
    fault = error if isinstance(error, tomllib.TOMLDecodeError) else "a value is too large"
    return f"{what} is not TOML: {fault}; write each option once, as name = 'text', 5 or true"


def _checked(value: Any, option: TyperOption, annotation: Any, context: typer.Context) -> Any:
    """As the flag would give it. No message quotes the value, which may be a misplaced key."""
    name, kinds = _dashed(str(option.name)), get_args(annotation) or (annotation,)
    if option.multiple:
        value = [value] if isinstance(value, str) else value
        wanted, fits = "a list of texts in quotes", isinstance(value, list)
        fits = fits and all(map(_is_text, value))
    elif bool in kinds:
        wanted, fits = "true or false, without quotes", isinstance(value, bool)
    elif int in kinds:
        wanted, fits = "a whole number, without quotes", type(value) is int
    elif float in kinds:
        wanted, fits = "a number, without quotes", _is_number(value)
    else:
        value = _numbers_as_text(value, option.metavar or "")
        wanted, fits = "a text in quotes that is not empty", _is_text(value)
    if not fits:
        raise InputError(f"{name} takes {wanted}")
    try:
        return option.process_value(context, value)
    except typer.BadParameter as error:
        raise InputError(f"{name}: {error.message}") from None


def _numbers_as_text(value: object, metavar: str) -> object:
    """Some flags take numbers in a text, as `--keep 0.4` and `--price 1.25,10` do."""
    if metavar.startswith("0..1") and _is_number(value):
        return str(value)
    if "," in metavar and isinstance(value, list) and all(map(_is_number, value)):
        return ",".join(map(str, value))
    return value


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _dashed(name: str) -> str:
    return name.replace("_", "-")
