"""The options that several commands share. They are declared once, and arrive as one object."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demur.errors import InputError
from demur.files.layout import Layout
from demur.gate.settings import Settings

if TYPE_CHECKING:
    from demur.conversation.reading import AppLayout

Command = Callable[..., None]
Text = str | None


def _option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


Search = Annotated[
    Text,
    _option("words|hybrid", "By words, or by meaning too. Default: hybrid, with the extra local."),
]
ContextTags = Annotated[
    list[str] | None, _option("NAME", "The tag around the app's sources. May be repeated.")
]
UserSources = Annotated[
    bool, Option("--user-sources", help="The app puts its documents in the user's message.")
]


def model_flags(
    model: Annotated[
        Text, _option("PROVIDER:NAME", "Default: $DEMUR_MODEL, or a small local model.", "--model")
    ] = None,
    verifier: Annotated[
        Text,
        _option(
            "MODEL",
            "Verifies claims and answers. Default: the served model that was named. To check or "
            "cite, also embedded, the default with no such model, or an entailment model.",
        ),
    ] = None,
    base_url: Annotated[
        Text, _option("URL", "The server's address. Default: $DEMUR_BASE_URL.")
    ] = None,
    verifier_base_url: Annotated[
        Text, _option("URL", "The verifier's, if it is served somewhere else.")
    ] = None,
    variant: Annotated[
        Text,
        _option(
            "NAME",
            "cited, grounded, critical, adaptive, binary, one-call, check; or a baseline: direct, "
            "cot, cot-abstain, stated-once. Default: cited with sources; else the preset's, or "
            "grounded.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        _option(
            "0..1",
            "Answer from this score up. Default: 0.5 to check or cite; else the preset's, or 0.9.",
        ),
    ] = None,
    tau: Annotated[float | None, _option("0..1", "Another name for --threshold.")] = None,
    signal: Annotated[
        Text,
        _option(
            "NAME|FILE",
            "The score: stated, agreement, verify, verify-claims, rating-tokens, claim-tokens, "
            "answer-tokens, source-tokens, direct-tokens, an installed one, or a blend's file. "
            "Default: the preset's, or stated.",
        ),
    ] = None,
    policy: Annotated[Path | None, _option("FILE", "Apply a policy from demur calibrate.")] = None,
    prompts: Annotated[Path | None, _option("DIR", "Templates to use in place of ours.")] = None,
    keep: Annotated[
        Text, _option("0..1|tau", "The confidence that a claim needs to be used. Default: 0.4.")
    ] = None,
    max_needs: Annotated[
        int | None, _option("N", "Keep this many needs at most. Default: 4.")
    ] = None,
    trim: Annotated[
        bool, Option("--trim", help="Release a checked answer's supported sentences, if safe.")
    ] = False,
    docs: Annotated[
        Path | None, _option("DIR", "Answer from the documents in this folder, and cite them.")
    ] = None,
    retriever: Annotated[Text, _option("URL", "Or from what your own search engine finds.")] = None,
    search: Search = None,
    top_k: Annotated[
        int | None, _option("N", "Find this many passages, and show the model all. Default: 5.")
    ] = None,
    style: Annotated[
        Text,
        _option(
            "short|full",
            "The bare fact, or whole sentences. Default: full after a search, and otherwise short.",
        ),
    ] = None,
    effort: Annotated[
        Text, _option("LEVEL", "A reasoning model's effort: none, low, high...")
    ] = None,
    dtype: Annotated[
        Text, _option("TYPE", "A local model's numbers: int8, float32, bfloat16 or float16.")
    ] = None,
    concurrency: Annotated[int, _option("N", "Calls in flight at once. Default: 8.")] = 8,
    cache: Annotated[Path | None, _option("PATH", "The reply cache's file.")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Use no reply cache.")] = False,
    refresh: Annotated[
        bool, Option("--refresh", help="Ask the service again, and add its replies to the cache.")
    ] = False,
    requests_per_minute: Annotated[float | None, _option("N", "Send no more than this.")] = None,
    timeout: Annotated[
        float, _option("SECONDS", "For one call with its retries. Default: 300.")
    ] = 300.0,
    price: Annotated[
        Text, _option("IN,OUT", "Dollars per million input and output tokens.")
    ] = None,
    budget: Annotated[
        float | None, _option("DOLLARS", "Stop before the cost could pass this.")
    ] = None,
) -> Settings:
    if cache and no_cache:
        raise InputError("--cache and --no-cache contradict each other; give one")
    return Settings(
        model=model,
        verifier=verifier,
        base_url=base_url,
        verifier_base_url=verifier_base_url,
        variant=variant,
        threshold=threshold,
        tau=tau,
        signal=signal,
        policy=policy,
        prompts=prompts,
        keep=keep,
        max_needs=max_needs,
        trim=trim,
        docs=docs,
        retriever=retriever,
        search=search,
        top_k=top_k,
        style=style and style.strip().lower(),
        effort=effort,
        dtype=dtype,
        concurrency=concurrency,
        cache=cache or not no_cache,
        refresh=refresh,
        requests_per_minute=requests_per_minute,
        timeout=timeout,
        price=_price(price) if price else None,
        budget=budget,
    )


def _price(text: str) -> tuple[float, float]:
    try:
        per_input, per_output = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--price is {text!r}; give two amounts, such as 1.25,10") from None
    return per_input, per_output


FOR_MESSAGES = ("context_tag", "user_sources")


def layout_flags(
    encoding: Annotated[Text, _option("NAME", "If not UTF-8, UTF-16 or Windows-1252.")] = None,
    sheet: Annotated[Text, _option("NAME", "Which sheet of a workbook to read.")] = None,
    question_column: Annotated[Text, _option("NAME", "The column of questions.")] = None,
    id_column: Annotated[Text, _option("NAME", "The column of ids.")] = None,
    gold_column: Annotated[Text, _option("NAME", "The column of right answers.")] = None,
    option_column: Annotated[
        list[str] | None, _option("NAME", "A column of options. Repeat for each.")
    ] = None,
    context_column: Annotated[Text, _option("NAME", "The column of passages.")] = None,
    answer_column: Annotated[Text, _option("NAME", "The column of answers to check.")] = None,
    index_base: Annotated[
        int | None, Option(min=0, max=1, help="Where the key's numbers start.", show_default=False)
    ] = None,
    context_tag: ContextTags = None,
    user_sources: UserSources = False,
) -> Layout:
    return Layout(
        encoding=encoding,
        sheet=sheet,
        question=question_column,
        id=id_column,
        gold=gold_column,
        options=tuple(option_column or ()),
        context=context_column,
        index_base=index_base,
        answer=answer_column,
        app=app_layout(context_tag, user_sources) if context_tag or user_sources else None,
    )


def app_layout(
    tags: list[str] | None, user_sources: bool, answer_tools: list[str] | None = None
) -> "AppLayout":
    from demur.conversation.reading import AppLayout

    names = tuple(tag.strip(" </>") for tag in tags or ())
    return AppLayout(names, user_sources, tuple(answer_tools or ()))


def shared(
    name: str, build: Callable[..., object], *, without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Give a command the options of `build`, and pass it what they build as `name`."""
    added = {
        key: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for key, parameter in inspect.signature(build).parameters.items()
        if key not in without
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_shared(**given: Any) -> None:
            built = build(**{key: given.pop(key) for key in added})
            command(**given, **{name: built})

        signature = inspect.signature(command)
        own = [parameter for key, parameter in signature.parameters.items() if key != name]
        everything = [*own, *added.values()]
        with_shared.__signature__ = signature.replace(parameters=everything)  # type: ignore[attr-defined]
        with_shared.__annotations__ = {
            parameter.name: parameter.annotation for parameter in everything
        }
        return with_shared

    return decorate


Output = Annotated[Path, Option("--output", "-o", metavar="PATH", help="Where to write.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls and cost, and call nothing.")]
RayAddress = Annotated[Text, _option("ADDRESS", "Make the calls on this Ray cluster.", "--ray")]
Workers = Annotated[int | None, _option("N", "Ray workers. Default: one per GPU, or per node.")]
LabelsFile = Annotated[Path | None, _option("FILE", "A person's grades, by id, to use instead.")]
Judge = Annotated[Text, _option("PROVIDER:NAME", "Have this model grade open answers.")]
RunModel = Annotated[Text, _option("PROVIDER:NAME", "Which, if the run holds several.", "--model")]
RunVariant = Annotated[Text, _option("NAME", "Which, if the run holds several.")]
RunSignal = Annotated[Text, _option("NAME|FILE", "Certify another signal that the run recorded.")]
MaxRisk = Annotated[
    float | None, _option("R", "The share of answers that may be wrong, such as 0.05.")
]
MaxHr = Annotated[
    float | None, _option("R", "Or the share of all questions that may be answered wrongly.")
]
Confidence = Annotated[float, Option(metavar="C", help="How sure the promise is.")]
By = Annotated[Text, _option("COLUMN", "Keep the promise within each group that this names.")]
Live = Annotated[
    bool, Option("--live", help="The rows are a random sample of real traffic, so repeats count.")
]
NOT_FOR_A_JUDGE = (
    "model",
    "variant",
    "verifier",
    "verifier_base_url",
    "threshold",
    "tau",
    "signal",
    "policy",
    "prompts",
    "keep",
    "max_needs",
    "trim",
    "effort",
    "dtype",
    "docs",
    "retriever",
    "search",
    "top_k",
)
