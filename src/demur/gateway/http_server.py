"""Uvicorn, made to answer probes while the gateway starts and while it ends."""

import asyncio
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from demur.gateway.guard_settings import SECONDS_FOR_SHADOWED
from demur.gateway.probes import READINESS_PATH, Readiness
from demur.gateway.refusals import shutting_down
from demur.gateway.settings import ServerSettings

log = logging.getLogger(__name__)

# Longer than clients and load balancers keep a connection, so that they are the ones to close it.
_SECONDS_KEPT_ALIVE = 75
# After a signal: for the work in flight, and then for the process to end.
_SECONDS_TO_FINISH = 60
_SECONDS_TO_CLOSE = 5
_SECONDS_TO_SEND_REFUSALS = 1
_SECONDS_BETWEEN_LOOKS = 0.1


class HttpServer(uvicorn.Server):
    def __init__(self, options: ServerSettings) -> None:
        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            # Uvicorn would take httptools if that is installed, which reads headers without end.
            http="h11",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_SECONDS_KEPT_ALIVE,
        )
        super().__init__(config)
        shadowed = SECONDS_FOR_SHADOWED if options.guard and options.guard.shadow else 0
        given = options.shutdown_timeout
        self._seconds_to_finish = _SECONDS_TO_FINISH + shadowed if given is None else given
        self._seconds_to_end = self._seconds_to_finish + _SECONDS_TO_CLOSE
        self._signalled_at: float | None = None
        self._app: ASGIApp | None = None
        self._opened = asyncio.Event()

    def open(self, app: ASGIApp) -> None:
        """Until then `/readyz` gives 503, and other requests wait."""
        self._app = app
        self._opened.set()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None and scope["path"] != READINESS_PATH:
            try:
                await self._opened.wait()
            except asyncio.CancelledError:
                return await shutting_down().response()(scope, receive, send)
        app = self._app or Readiness(status="starting", models_loaded=False).response()
        return await app(scope, receive, send)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would take them before the gateway is open, and raise them again at its end."""
        yield

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._signalled_at is None:
            self._signalled_at = time.monotonic()
            deadline = threading.Timer(self._seconds_to_end, self._end_now)
            deadline.daemon = True
            deadline.start()
        super().handle_exit(sig, frame)

    def seconds_left(self) -> float | None:
        """For the work in flight. None until a signal comes; a second Ctrl-C leaves no time."""
        if self._signalled_at is None:
            return None
        left = self._signalled_at + self._seconds_to_finish - time.monotonic()
        return 0.0 if self.force_exit else max(left, 0.0)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The port stays open until the requests in flight end, so that newcomers get a 503."""
        in_flight = set(self.server_state.tasks)
        log.info(
            "Shutting down within %g s",
            self._seconds_to_finish,
            extra={"fields": {"in_flight": len(in_flight)}},
        )
        while in_flight and self.seconds_left():
            _, in_flight = await asyncio.wait(in_flight, timeout=_SECONDS_BETWEEN_LOOKS)
        if in_flight and self._signalled_at:
            log.error("cutting off requests", extra={"fields": {"unfinished": len(in_flight)}})
            for request in in_flight:
                request.cancel()
        # A slow client may still be reading its reply.
        seconds = self._seconds_to_finish if (left := self.seconds_left()) is None else left
        self.config.timeout_graceful_shutdown = max(int(seconds), _SECONDS_TO_SEND_REFUSALS)
        await super().shutdown(sockets)

    def _end_now(self) -> None:
        """Python would wait for every thread. All that a client was sent has been committed."""
        log.error("ending with work unfinished, %g s after the signal", self._seconds_to_end)
        os._exit(1)
