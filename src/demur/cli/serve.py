"""`demur serve`"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from demur.cli.options import model_flags, shared
from demur.errors import require_extra
from demur.gate.settings import Settings


@shared("settings", model_flags, without=("policy", "concurrency"))
def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs $DEMUR_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    database: Annotated[
        str, Option(metavar="URL", help="A SQLite file, or postgresql://USER@HOST/NAME.")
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
        float, Option(metavar="0..1", help="The share of requests set aside for marking.")
    ] = 0.1,
    retain: Annotated[
        float | None, Option(metavar="DAYS", help="Purge older decisions. Default: keep all.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name by which browsers reach it. May be repeated."),
    ] = None,
    decline_empty_passages: Annotated[
        bool,
        Option("--decline-empty-passages", help='Abstain on a request with "passages": [].'),
    ] = False,
    max_requests: Annotated[
        int, Option(min=1, metavar="N", help="Questions in flight at once; more get 429.")
    ] = 256,
    concurrency: Annotated[int, Option(metavar="N", help="Model calls in flight at once.")] = 256,
    *,
    settings: Settings,
) -> None:
    """Serve the gate as an OpenAI-compatible API, with a page for reviewers."""
    require_extra("serve", "fastapi", "uvicorn", "sqlalchemy", "alembic", "prometheus_client")
    from demur.gateway.server import run
    from demur.gateway.settings import ServerSettings

    options = ServerSettings(
        host=host,
        port=port,
        database=database,
        policies=tuple(policy or ()),
        abstention=abstention,
        audit_share=audit_share,
        retain_days=retain,
        allowed_hosts=tuple(allow_host or ()),
        max_requests=max_requests,
        decline_empty_passages=decline_empty_passages,
    )
    run(replace(settings, concurrency=concurrency), options)
