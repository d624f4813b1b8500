"""The HTTP client: for model calls, retrievers, the guard's upstream and webhooks."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import truststore

from demur.errors import ModelError
from demur.models.served.reply_limits import Oversized, check_packing
from demur.version import __version__

CONNECT_SECONDS = 4.0
# Servers close an idle connection after five seconds or more.
_IDLE_SECONDS = 4.0
_LONGEST_HEADER = 2**16
_HEADERS = {"User-Agent": f"demur/{__version__}", "Content-Type": "application/json"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class HttpFailure(Exception):
    """The exchange did not finish. The message never quotes the address, which may hold a key."""


class Unreachable(HttpFailure):
    """No connection was made, so nothing was sent."""


class Silent(HttpFailure):
    """Nothing arrived for as long as the client allows."""


class Response:
    """Its body is still to be read."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status_code, self.is_error = response.status, not response.ok
        self.headers, self.raw_headers = response.headers, response.raw_headers
        self._content = response.content

    def aiter_bytes(self) -> AsyncIterator[bytes]:
        """The body as it arrives, unpacked a bounded piece at a time."""
        return self._content.iter_any()

    async def read(self, most_mb: int) -> bytearray:
        content = bytearray()
        async for piece in self.aiter_bytes():
            content += piece
            if len(content) > most_mb * 10**6:
                raise Oversized(f"a reply that is past the limit of {most_mb} MB")
        return content


class Client:
    """Posts JSON to one server. It follows no redirect and keeps no cookie."""

    def __init__(self, url: str, headers: Mapping[str, str], silence: float | None = None) -> None:
        """A call fails after `silence` seconds without a byte."""
        self._url, self._headers = url, {**_HEADERS, **headers}
        self._proxy = _proxy_for(url)
        self._tls = _tls() if urlsplit(url).scheme == "https" else True
        self._timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence)
        # A session belongs to its event loop, and a forked process has another.
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}

    def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, ssl=self._tls, keepalive_timeout=_IDLE_SECONDS
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self._proxy,
                timeout=self._timeout,
                max_field_size=_LONGEST_HEADER,
            )
        return self._sessions[loop]

    @asynccontextmanager
    async def post(
        self,
        content: bytes,
        headers: Mapping[str, str],
        path: str = "",
        query: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Response]:
        """Raises `HttpFailure` or `Oversized`, also while the body is being read."""
        # With each request, since aiohttp sends a session's own headers to the proxy too.
        headers = {name.title(): value for name, value in {**self._headers, **headers}.items()}
        posting = self._session().post(
            self._url + path, params=query, data=content, headers=headers, allow_redirects=False
        )
        try:
            async with await self._unless_silent(posting) as response:
                check_packing(response.headers)
                yield Response(response)
        except aiohttp.ClientConnectorError as error:
            raise Unreachable(str(error)) from None
        except (
            aiohttp.ConnectionTimeoutError,
            aiohttp.ClientHttpProxyError,
            aiohttp.InvalidURL,
        ) as error:
            raise Unreachable(type(error).__name__) from None
        except aiohttp.SocketTimeoutError:
            raise Silent from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise HttpFailure(type(error).__name__) from None

    async def _unless_silent(
        self, posting: Awaitable[aiohttp.ClientResponse]
    ) -> aiohttp.ClientResponse:
        """aiohttp's own limit starts only once the server has taken all of the request."""
        try:
            async with asyncio.timeout(self._timeout.sock_read) as limit:
                return await posting
        except TimeoutError:
            if limit.expired():
                raise Silent from None
            raise

    async def aclose(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()


def _proxy_for(url: str) -> str | None:
    """The one that the environment names. A proxy cannot reach this machine's own servers."""
    address, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    host = address.netloc.rpartition("@")[2]
    if not proxy or address.hostname in _LOOPBACK or proxy_bypass(host):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise ModelError("demur can use only an HTTP proxy; check HTTPS_PROXY and ALL_PROXY")
    return proxy


def _tls() -> ssl.SSLContext:
    """Trusts the certificates that the environment names, or else the system's."""
    file, folder = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    if not (file or folder):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise ModelError(f"cannot read SSL_CERT_FILE ({type(error).__name__})") from None
