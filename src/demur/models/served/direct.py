"""Model calls with no proxy, through aiohttp, which takes a quarter of httpx2's time for a call."""

import asyncio
import ssl
from collections.abc import Mapping

import aiohttp

from demur.models.served.network import (
    CONNECT_SECONDS,
    USER_AGENT,
    Received,
    Unreachable,
    cannot_set_up,
)
from demur.models.served.reply_limits import read_within

# Servers close an idle connection after five seconds or more.
_IDLE_SECONDS = 4.0
_LONGEST_HEADER = 2**16


class Direct:
    def __init__(self, url: str, query: Mapping[str, str], headers: Mapping[str, str]) -> None:
        self._url, self._query = url, query
        self._headers = {**USER_AGENT, **headers}
        self._tls = _tls() if url.startswith("https:") else True
        # A session belongs to its event loop, and a forked process has another.
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}

    def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, ssl=self._tls, keepalive_timeout=_IDLE_SECONDS
                ),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
                max_field_size=_LONGEST_HEADER,
            )
        return self._sessions[loop]

    async def post(self, content: bytes, most_mb: int, headers: Mapping[str, str]) -> Received:
        try:
            async with self._session().post(
                self._url, params=self._query, data=content, headers=headers, allow_redirects=False
            ) as response:
                body = await read_within(response.headers, response.content.iter_any(), most_mb)
        # The text of several of these errors quotes the address, whose query may hold a key.
        except aiohttp.ClientConnectorError as error:
            raise Unreachable(str(error)) from None
        except (aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL):
            raise Unreachable from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise ConnectionError(type(error).__name__) from None
        return Received(response.status, response.headers, body)

    async def aclose(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()


def _tls() -> ssl.SSLContext:
    """The certificates that demur's other clients trust: the system's, or SSL_CERT_FILE's."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise cannot_set_up(error) from None
