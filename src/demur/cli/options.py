"""The options that several commands share. They are declared once, and arrive as one object."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from demur.errors import InputError
from demur.files.layout import Layout
from demur.gate.settings import Settings

if TYPE_CHECKING:
    from demur.conversation.reading import AppLayout

Command = Callable[..., None]
Text = str | None
Texts = list[str] | None


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False, **more)


def argument(metavar: str, help: str | None = None) -> Any:
    return Argument(metavar=metavar, help=help, show_default=False)


def _value(kind: Any, metavar: str, help: str, *names: str, **more: Any) -> tuple[Any, None]:
    return Annotated[kind | None, option(metavar, help, *names, **more)], None


def _switch(name: str, help: str) -> tuple[Any, bool]:
    return Annotated[bool, Option(name, help=help)], False


# Each flag's type and default, by the name of its parameter, in the groups that help shows.
MODELS = {
    "model": _value(str, "PROVIDER:NAME", "Default: $DEMUR_MODEL, or a small local model."),
    "base_url": _value(str, "URL", "The model's server. Default: $DEMUR_BASE_URL."),
    "verifier": _value(
        str, "MODEL", "Checks answers. Default: the model if served, else embedded."
    ),
    "verifier_base_url": _value(str, "URL", "The verifier's server, if it is another."),
    "effort": _value(str, "LEVEL", "A reasoning model's effort: none, low, high..."),
    "dtype": _value(str, "TYPE", "A local model's numbers: int8, float32, bfloat16 or float16."),
}
GATE = {
    "threshold": _value(
        float,
        "0..1",
        "Release from this score up. Default: 0.5, or 0.9 from memory without the preset.",
        *("--threshold", "--tau"),
    ),
    "policy": _value(Path, "FILE", "Apply a policy from demur calibrate."),
    "variant": _value(
        str,
        "NAME",
        "check, cited, grounded, critical, adaptive, binary, one-call; or a baseline: direct, cot, "
        "cot-abstain, stated-once. Default: chosen by the input.",
    ),
    "repair": _value(
        bool,
        "",
        "Have the model correct a failed answer once. Default: in the guard, and after a search "
        "with any but the default model.",
        "--repair/--no-repair",
    ),
    "trim": _switch("--trim", "Release a checked answer's supported sentences, if that is safe."),
    "prompts": _value(Path, "DIR", "Templates to use in place of ours."),
}
Search = Annotated[
    Text, option("words|hybrid", "By words, or by meaning too. Default: hybrid, with demur[local].")
]
SOURCES = {
    "docs": _value(Path, "DIR", "Answer from the documents in this folder, and cite them."),
    "retriever": _value(str, "URL", "Or from what your own search engine finds."),
    "search": (Search, None),
    "top_k": _value(int, "N", "How many passages to find. Default: 5."),
    "style": _value(str, "short|full", "Bare facts, or sentences. Default: full after a search."),
}
CLAIMS = {
    "signal": _value(
        str,
        "NAME|FILE",
        "The score: stated, agreement, verify, verify-claims, rating-tokens, claim-tokens, "
        "answer-tokens, source-tokens, direct-tokens, an installed one, or a blend's file. "
        "Default: the preset's, or stated.",
    ),
    "keep": _value(str, "0..1|tau", "The confidence that a claim needs to be used. Default: 0.4."),
    "max_needs": _value(int, "N", "Keep this many needs at most. Default: 4."),
}
CALLS = {
    "budget": _value(float, "DOLLARS", "Stop before the cost could pass this."),
    "price": _value(str, "IN,OUT", "Dollars per million input and output tokens."),
    "concurrency": _value(int, "N", "Calls in flight at once. Default: 8, or 256 in a gateway."),
    "requests_per_minute": _value(float, "N", "Send no more than this."),
    "timeout": _value(float, "SECONDS", "For one call with its retries. Default: 300."),
    "cache": _value(Path, "PATH", "The reply cache's file."),
    "no_cache": _switch("--no-cache", "Use no reply cache."),
    "refresh": _switch("--refresh", "Ask the service again, and cache its replies."),
}
FILE = {
    "question_column": _value(str, "NAME", "The column of questions."),
    "context_column": _value(str, "NAME", "The column of passages."),
    "answer_column": _value(str, "NAME", "The column of answers to check."),
    "gold_column": _value(str, "NAME", "The column of right answers."),
    "id_column": _value(str, "NAME", "The column of ids."),
    "option_column": _value(list[str], "NAME", "A column of options. Repeat for each."),
    "index_base": _value(int, "0|1", "Where the key's numbers start.", min=0, max=1),
    "sheet": _value(str, "NAME", "Which sheet of a workbook to read."),
    "encoding": _value(str, "NAME", "If not UTF-8, UTF-16 or Windows-1252."),
}
UserSources = Annotated[
    bool, Option("--user-sources", help="The app puts its documents in the user's message.")
]
ContextTags = Annotated[Texts, option("NAME", "The tag around the app's sources. May be repeated.")]
MESSAGES = {"user_sources": (UserSources, False), "context_tag": (ContextTags, None)}
_SETTINGS: dict[str, tuple[Any, Any]] = MODELS | GATE | SOURCES | CLAIMS | CALLS
_LAYOUT: dict[str, tuple[Any, Any]] = {**FILE, **MESSAGES}


def _settings(no_cache: bool = False, price: str = "", **given: Any) -> Settings:
    if no_cache and "cache" in given:
        raise InputError("--cache and --no-cache contradict each other; give one")
    if "style" in given:
        given["style"] = given["style"].strip().lower()
    try:
        per_input, per_output = map(float, (price or "0,0").split(","))
    except ValueError:
        raise InputError(f"--price is {price!r}; give two amounts, such as 1.25,10") from None
    given.setdefault("cache", not no_cache)
    return Settings(**given, price=(per_input, per_output) if price else None)


def _layout(
    context_tag: Texts = None, user_sources: bool = False, option_column: Texts = None, **given: Any
) -> Layout:
    app = app_layout(context_tag, user_sources) if context_tag or user_sources else None
    named = {name.removesuffix("_column"): value for name, value in given.items()}
    return Layout(**named, options=tuple(option_column or ()), app=app)


def app_layout(tags: Texts, user_sources: bool, answer_tools: Texts = None) -> "AppLayout":
    from demur.conversation.reading import AppLayout

    names = tuple(tag.strip(" </>") for tag in tags or ())
    return AppLayout(names, user_sources, tuple(answer_tools or ()))


def with_settings(
    *names: str, without: tuple[str, ...] = (), **usual: Any
) -> Callable[[Command], Command]:
    """Give a command these flags, or all, and pass them to it as `settings`."""
    flags = [one for one in names or _SETTINGS if one not in without]
    return _sharing("settings", partial(_settings, **usual), flags)


def with_layout(*names: str) -> Callable[[Command], Command]:
    """Give a command the flags that any file needs and these, and pass them to it as `layout`."""
    return _sharing("layout", _layout, list(dict.fromkeys([*names, "sheet", "encoding"])))


def _sharing(
    name: str, build: Callable[..., object], flags: list[str]
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_shared(**given: Any) -> None:
            taken = {flag: value for flag in flags if (value := given.pop(flag)) is not None}
            command(**given, **{name: build(**taken)})

        signature = inspect.signature(command)
        everything = [one for key, one in signature.parameters.items() if key != name]
        for flag in flags:
            annotation, default = (_SETTINGS | _LAYOUT)[flag]
            kind = inspect.Parameter.KEYWORD_ONLY
            everything.append(inspect.Parameter(flag, kind, default=default, annotation=annotation))
        with_shared.__signature__ = signature.replace(parameters=everything)  # type: ignore[attr-defined]
        with_shared.__annotations__ = {one.name: one.annotation for one in everything}
        return with_shared

    return decorate


Output = Annotated[Path, Option("--output", "-o", metavar="PATH", help="Where to write.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the job and its cost, and call nothing.")]
RayAddress = Annotated[Text, option("ADDRESS", "Make the calls on this Ray cluster.", "--ray")]
Workers = Annotated[
    int | None, option("N", "Ray workers. Default: one per GPU, or per node.", min=1)
]
LabelsFile = Annotated[Path | None, option("FILE", "A person's grades, by id, to use instead.")]
Judge = Annotated[Text, option("PROVIDER:NAME", "Have this model grade open answers.")]
RunModel = Annotated[Text, option("PROVIDER:NAME", "Which, if the run holds several.", "--model")]
RunVariant = Annotated[Text, option("NAME", "Which, if the run holds several.")]
RunSignal = Annotated[Text, option("NAME|FILE", "Certify another signal that the run recorded.")]
MaxRisk = Annotated[float | None, option("R", "The share of answers that may be wrong, e.g. 0.05.")]
MaxHr = Annotated[float | None, option("R", "Or the same, as a share of all questions.")]
Confidence = Annotated[float, Option(metavar="C", help="How sure the promise is.")]
By = Annotated[Text, option("COLUMN", "Keep the promise within each group that this names.")]
Live = Annotated[bool, Option("--live", help="The rows sample real traffic, so repeats count.")]
