"""One HTTP exchange with a service.

The vendors' SDKs would add only headers here, and took a quarter of a batch's processor time.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import anyio
import httpx2

from demur.errors import ModelError, setting
from demur.models.served.apis.adapter import Adapter, Json
from demur.models.served.faults import TRY_LATER, Fault, FaultKind
from demur.models.served.reply_limits import Oversized, check_values, read_within
from demur.version import __version__

CONNECT_SECONDS = 4.0
# Once unpacked. A token takes a few bytes, or some kilobytes with its 20 alternatives.
_MOST_MB, _MOST_MB_WITH_LOGPROBS = 8, 64
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def may_use_proxy(url: str) -> bool:
    """A proxy cannot reach this machine's own servers."""
    return urlsplit(url).hostname not in _LOOPBACK


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    # The body's JSON, or else its text.
    document: object


class Clients:
    """Keeps a client for each call in flight: one pool would scan all its connections per call."""

    def __init__(self, url: str, headers: Mapping[str, str], silence: float | None = None) -> None:
        """A call fails after `silence` seconds without a byte."""
        self._headers = {"User-Agent": f"demur/{__version__}", **headers}
        self._timeout = httpx2.Timeout(silence, connect=CONNECT_SECONDS)
        self._may_use_proxy = may_use_proxy(url)
        self._clients: list[httpx2.AsyncClient] = []
        # This loads what httpx2 would otherwise import during the first call.
        anyio.get_available_backends()
        try:
            httpx2.URL(url)
            self._tls = httpx2.create_ssl_context()
            self._idle = [self._new_client()]
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
            raise ModelError(
                f"cannot set up a connection ({type(error).__name__}); "
                "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
            ) from None

    def _new_client(self) -> httpx2.AsyncClient:
        client = httpx2.AsyncClient(
            headers=self._headers,
            verify=self._tls,
            timeout=self._timeout,
            trust_env=self._may_use_proxy,
        )
        self._clients.append(client)
        return client

    @contextmanager
    def lend(self) -> Iterator[httpx2.AsyncClient]:
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)

    async def aclose(self) -> None:
        clients, self._clients, self._idle = self._clients, [], []
        for client in clients:
            await client.aclose()


class Transport:
    def __init__(self, adapter: Adapter) -> None:
        endpoint = adapter.endpoint
        headers = {"Accept": "application/json", **adapter.headers(), **endpoint.headers()}
        # The whole call has a deadline. A limit on silence misses a reply that arrives slowly.
        self._clients = Clients(endpoint.url, headers)
        self._url = httpx2.URL(endpoint.url + adapter.path).copy_merge_params(endpoint.query)

    async def send(self, body: Json) -> Response:
        most_mb = _MOST_MB_WITH_LOGPROBS if body.get("logprobs") else _MOST_MB
        try:
            with self._clients.lend() as client:
                async with client.stream("POST", self._url, json=body) as response:
                    content = await read_within(response, most_mb)
            check_values(content)
        except Oversized as what:
            remedy = f"check {setting('base_url')}"
            raise Fault(FaultKind.OVERSIZED, f"sent {what}", remedy) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            remedy = f"check that it is running, and {setting('base_url')}"
            raise Fault(FaultKind.UNREACHABLE, "cannot be reached", remedy, str(error)) from None
        except (httpx2.RequestError, OSError) as error:
            raise Fault(FaultKind.OVERLOADED, "broke off the call", TRY_LATER, str(error)) from None
        try:
            document = json.loads(content)
        except (ValueError, RecursionError):
            document = content.decode(errors="replace")
        return Response(response.status_code, response.headers, document)

    async def aclose(self) -> None:
        await self._clients.aclose()
