"""`demur serve`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from demur.cli.config_file import configurable
from demur.cli.options import ContextTags, UserSources, app_layout, model_flags, shared
from demur.errors import InputError, require_extra
from demur.gate.settings import Settings

Several = list[str] | None


def _several(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} May be repeated.")


@configurable
@shared("settings", model_flags, without=("policy", "concurrency"))
def serve(
    context: Context,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="Read these options from a TOML file. Flags override it."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs $DEMUR_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    database: Annotated[
        str,
        Option(
            metavar="URL",
            envvar="DEMUR_DATABASE_URL",
            show_envvar=False,
            show_default=False,
            help="A SQLite file, or postgresql://USER@HOST/NAME. "
            "Default: $DEMUR_DATABASE_URL, or demur.db.",
        ),
    ] = "demur.db",
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]FILE",
            help="Serve a policy as the model NAME. May be repeated; the first is also 'demur'.",
        ),
    ] = None,
    abstention: Annotated[
        str | None, Option(metavar="TEXT", help='What to say in place of "I don\'t know."')
    ] = None,
    audit_share: Annotated[
        float | None,
        Option(
            metavar="0..1",
            help="The share of requests set aside for marking. Default: 0.1, or 1 with --shadow.",
        ),
    ] = None,
    retain: Annotated[
        float | None, Option(metavar="DAYS", help="Purge older decisions. Default: keep all.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name by which browsers reach it. May be repeated."),
    ] = None,
    webhook: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="DEMUR_WEBHOOK_URL",
            show_envvar=False,
            help="Post new queue items, reviewers' answers and broken promises. "
            "Default: $DEMUR_WEBHOOK_URL.",
        ),
    ] = None,
    reuse_answers: Annotated[
        bool,
        Option("--reuse-answers", help="Give a reviewer's answer to later identical requests."),
    ] = False,
    max_requests: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Questions in flight at once; more get 429. Default: 256, or 2,000 with --shadow.",
        ),
    ] = None,
    concurrency: Annotated[int, Option(metavar="N", help="Model calls in flight at once.")] = 256,
    shutdown_timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="For work in flight to finish after SIGTERM. Default: 60, or 90 with --shadow.",
        ),
    ] = None,
    guard: Annotated[
        bool, Option("--guard", help="Pass an app's requests on to --model, and check the replies.")
    ] = False,
    shadow: Annotated[
        bool, Option("--shadow", help="With --guard: withhold nothing, and check afterwards.")
    ] = False,
    context_tag: ContextTags = None,
    user_sources: UserSources = False,
    allow_model: Annotated[Several, _several("NAME", "Another model for the app to use.")] = None,
    varies: Annotated[
        Several, _several("REGEX", "A part of the app's prompt that a policy is not to bind.")
    ] = None,
    answer_tool: Annotated[
        Several, _several("NAME", "A tool whose call is the app's final answer.")
    ] = None,
    unchecked: Annotated[
        str | None,
        Option(
            metavar="pass|decline",
            help="For structured output, and requests with no sources. Default: decline.",
        ),
    ] = None,
    *,
    settings: Settings,
) -> None:
    """Serve the gate as an OpenAI-compatible API, or guard an app; with a page for reviewers."""
    require_extra("serve", "fastapi", "uvicorn", "sqlalchemy", "alembic", "prometheus_client")
    from demur.gateway.guard.settings import GuardSettings
    from demur.gateway.server import run
    from demur.gateway.settings import ServerSettings

    guarding = GuardSettings(
        shadow=shadow,
        app=app_layout(context_tag, user_sources, answer_tool),
        allowed_models=tuple(allow_model or ()),
        unchecked=(unchecked or "decline").strip().lower(),
        varies=tuple(varies or ()),
    )
    if not guard and (unchecked or guarding != GuardSettings()):
        raise InputError(
            "--shadow, --context-tag, --user-sources, --allow-model, --varies, --answer-tool and "
            "--unchecked are for guarding an app; add --guard"
        )
    if audit_share is None:
        audit_share = 1.0 if shadow else 0.1
    options = ServerSettings(
        host=host,
        port=port,
        database=database,
        policies=tuple(policy or ()),
        abstention=abstention,
        audit_share=audit_share,
        retain_days=retain,
        allowed_hosts=tuple(allow_host or ()),
        max_requests=max_requests or (2000 if shadow else 256),
        guard=guarding if guard else None,
        reuse_answers=reuse_answers,
        webhook=webhook,
        shutdown_timeout=shutdown_timeout,
    )
    run(replace(settings, concurrency=concurrency), options)
