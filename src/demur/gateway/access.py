"""Who may reach what: the two keys, the Host header, and requests from other sites."""

import ipaddress
import os
import secrets
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from demur.errors import InputError
from demur.gateway.refusals import Refusal

# These hold no data.
_PUBLIC = ("/", "/review", "/healthz", "/docs", "/openapi.json")


class Access:
    def __init__(self, address: str, allowed_hosts: tuple[str, ...]) -> None:
        self._api_key = os.environ.get("DEMUR_API_KEY", "").strip()
        self._review_key = os.environ.get("DEMUR_REVIEW_KEY", "").strip()
        self._hosts = {_hostname(host) for host in allowed_hosts}
        if "" in self._hosts:
            raise InputError("--allow-host takes a host's name, such as demur.example.com")
        if not self._api_key and not _is_loopback(address):
            raise InputError(
                f"anyone who reaches {address} could use the model; "
                "set DEMUR_API_KEY to a secret, or leave out --host"
            )
        if self._api_key and self._api_key == self._review_key:
            raise InputError("DEMUR_REVIEW_KEY is the same as DEMUR_API_KEY; give it its own value")
        # Made up for this process alone, and handed over in a link.
        self.one_off_key = None
        if not self._review_key and _is_loopback(address):
            self._review_key = self.one_off_key = secrets.token_urlsafe(24)

    @property
    def reviews(self) -> bool:
        return bool(self._review_key)

    def check(self, request: HTTPConnection) -> None:
        """Raise `Refusal` unless the request may go on. A path is closed unless it is listed."""
        path = request.scope["path"]
        public = path in _PUBLIC or path.startswith("/static/")
        review = path == "/review" or path.startswith("/review/")
        if review and not self.reviews:
            raise Refusal(404, "review_off", "review is off; start demur with DEMUR_REVIEW_KEY set")
        # With no key, any page in a browser on this machine could otherwise spend the model.
        if review or not self._api_key:
            self._check_host(request)
            if not public:
                self._check_site(request)
        if not public:
            variable = "DEMUR_REVIEW_KEY" if review else "DEMUR_API_KEY"
            _check_key(request, self._review_key if review else self._api_key, variable)

    def _check_host(self, request: HTTPConnection) -> None:
        host = _hostname(request.headers.get("host", ""))
        own_address, _ = request.scope["server"]
        if not (_is_loopback(host) or host == own_address or host in self._hosts):
            message = f"{host[:80]!r} is not this server's name; if it is, give it to --allow-host"
            raise Refusal(403, "unknown_host", message)

    def _check_site(self, request: HTTPConnection) -> None:
        headers = request.headers
        origin = headers.get("origin")
        own_origin = (
            origin is None
            or origin.partition("://")[2] == headers.get("host")
            # A proxy may have rewritten the Host header.
            or (_hostname(origin) in self._hosts and not _is_loopback(_hostname(origin)))
        )
        if not own_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise Refusal(403, "cross_site", "a page on another site may not call this server")


def _check_key(request: HTTPConnection, key: str, variable: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(given.strip().encode("latin-1"), os.fsencode(key))
    if key and not (matches and scheme.lower() == "bearer"):
        message = f"the key is wrong or missing; send the server's {variable} as the bearer key"
        raise Refusal(401, "invalid_api_key", message)


def _hostname(address: str) -> str:
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
