"""httpx2's clients: for the guard, for webhooks, and for model calls behind a proxy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import anyio
import httpx2

from demur.models.served.network import (
    CONNECT_SECONDS,
    USER_AGENT,
    Received,
    Unreachable,
    cannot_set_up,
    may_use_proxy,
)
from demur.models.served.reply_limits import read_within


class Clients:
    """Keeps a client for each call in flight: one pool would scan all its connections per call."""

    def __init__(self, url: str, headers: Mapping[str, str], silence: float | None = None) -> None:
        """A call fails after `silence` seconds without a byte."""
        self._headers = {**USER_AGENT, **headers}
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
            raise cannot_set_up(error) from None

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


class ThroughProxy:
    """Posts through whichever proxy the environment names for the address, SOCKS included."""

    def __init__(self, url: str, query: Mapping[str, str], headers: Mapping[str, str]) -> None:
        self._clients = Clients(url, headers)
        self._url = httpx2.URL(url).copy_merge_params(query)

    async def post(self, content: bytes, most_mb: int, headers: Mapping[str, str]) -> Received:
        try:
            with self._clients.lend() as client:
                async with client.stream(
                    "POST", self._url, content=content, headers=headers
                ) as response:
                    body = await read_within(response.headers, response.aiter_bytes(), most_mb)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise Unreachable(str(error)) from None
        except httpx2.RequestError as error:
            raise ConnectionError(str(error)) from None
        return Received(response.status_code, response.headers, body)

    async def aclose(self) -> None:
        await self._clients.aclose()
