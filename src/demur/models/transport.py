"""One HTTP exchange with a service."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from demur.errors import ModelError
from demur.models.adapter import Adapter, Json, Post
from demur.models.faults import TRY_LATER, Fault, Kind

if TYPE_CHECKING:
    import ssl

    import httpx2

CONNECT_SECONDS = 4.0


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    # The body's JSON, or else its text.
    document: object


class Transport:
    """Keeps a client for each call in flight: one pool would scan all its connections per call."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._clients: list[httpx2.AsyncClient] = []
        self._idle: list[Post] = []

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        import httpx2

        return httpx2.create_ssl_context()

    def prepare(self) -> None:
        """Have a client ready. The first one imports the SDK, which no deadline should count."""
        if self._idle:
            return
        import httpx2

        host = urlsplit(self._adapter.endpoint.url).hostname
        try:
            http = httpx2.AsyncClient(
                verify=self._tls,
                # The whole call has a deadline. A read timeout would never fire on a trickle.
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                # A proxy cannot reach this machine's own servers.
                trust_env=host not in ("localhost", "127.0.0.1", "::1", "0.0.0.0"),
            )
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
            raise ModelError(
                f"cannot set up a connection ({type(error).__name__}); "
                "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
            ) from None
        self._clients.append(http)
        self._idle.append(self._adapter.connect(http))

    async def send(self, body: Json) -> Response:
        import httpx2

        self.prepare()
        post = self._idle.pop()
        try:
            response = await post(body)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            remedy = "check that it is running, and --base-url"
            raise Fault(Kind.UNREACHABLE, "cannot be reached", remedy, str(error)) from None
        except (httpx2.RequestError, OSError) as error:
            raise Fault(Kind.OVERLOADED, "broke off the call", TRY_LATER, str(error)) from None
        finally:
            self._idle.append(post)
        try:
            document = json.loads(response.content)
        except (ValueError, RecursionError):
            document = response.content.decode(errors="replace")
        return Response(response.status_code, response.headers, document)

    async def aclose(self) -> None:
        clients, self._clients, self._idle = self._clients, [], []
        for client in clients:
            await client.aclose()
