"""The routes, the page and the middleware, put together."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from demur.errors import DemurError, InputError
from demur.gateway.access import Access
from demur.gateway.middleware import Admission
from demur.gateway.probes import probe_routes
from demur.gateway.refusals import Error, Refusal, invalid, unstored
from demur.gateway.routes.desk import desk_routes
from demur.gateway.routes.native import native_routes
from demur.gateway.routes.review import review_routes
from demur.gateway.service import DecisionService
from demur.gateway.storage import outbox
from demur.version import __version__

log = logging.getLogger(__name__)

_PAGE = Path(__file__).parent / "page"
_DESCRIPTION = (
    "Send DEMUR_API_KEY, if it is set, as the bearer key. The review routes take "
    "DEMUR_REVIEW_KEY, or a reviewer's own key, in its place. Errors have OpenAI's shape."
)


def build_app(
    service: DecisionService,
    access: Access,
    for_apps: Sequence[APIRouter],
    is_stopping: Callable[[], bool],
) -> FastAPI:
    """`for_apps` are the routes that OpenAI's clients call."""
    app = FastAPI(
        title="demur",
        version=__version__,
        description=_DESCRIPTION,
        # The stock pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
        # FastAPI's own would hold the query, which may be a reviewer's search, and error messages.
        telemetry={"tracing": False, "logs": False},
    )
    for_reviewers = review_routes(service), desk_routes(service, access)
    probes = probe_routes(service, is_stopping)
    for routes in (*for_apps, native_routes(service), *for_reviewers, probes):
        app.include_router(routes)
    _add_metrics(app, service)
    _add_pages(app, access)
    for kind in (RequestValidationError, HTTPException, DemurError, SQLAlchemyError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Admission, access, service.metrics, service.options, is_stopping)
    return app


def _add_metrics(app: FastAPI, service: DecisionService) -> None:
    @app.get("/metrics", tags=["Operations"], response_class=Response)
    def metrics() -> Response:
        """This process's counts, and each promise's verdict, for Prometheus."""
        service.watch.refresh()
        service.metrics.undelivered.set(outbox.size(service.store.engine))
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_pages(app: FastAPI, access: Access) -> None:
    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("/review" if access.reviews else "/docs")

    @app.get("/review", include_in_schema=False)
    async def review_page() -> Response:
        return FileResponse(_PAGE / "review.html")

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> Response:
        return FileResponse(_PAGE / "docs.html")

    app.mount("/static", StaticFiles(directory=_PAGE))


async def _refuse(request: Request, error: Any) -> Response:
    match error:
        case RequestValidationError():
            refusal = invalid(error)
        case HTTPException():
            message = f"{error.detail}; /docs lists what this server takes"
            refusal = Refusal(error.status_code, "invalid_request", message)
        case InputError():
            refusal = Refusal(400, "invalid_value", str(error))
        case DemurError():
            log.error("%s", error)
            refusal = Refusal(503, "unavailable", str(error))
        case _:
            refusal = unstored(error)
    return refusal.response()
