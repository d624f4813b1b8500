"""What every HTTP client of demur has in common."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from demur.errors import ModelError
from demur.version import __version__

CONNECT_SECONDS = 4.0
USER_AGENT = {"User-Agent": f"demur/{__version__}"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Received(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytearray


class Unreachable(Exception):
    """No connection was made, so nothing was sent."""


def may_use_proxy(url: str) -> bool:
    """A proxy cannot reach this machine's own servers."""
    return urlsplit(url).hostname not in _LOOPBACK


def cannot_set_up(error: Exception) -> ModelError:
    """The error's own text may quote a proxy's password."""
    return ModelError(
        f"cannot set up a connection ({type(error).__name__}); "
        "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
    )
