"""Where a served model is, and the credentials that must be sent there and shown nowhere."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from demur.core.question import require_text
from demur.errors import InputError, setting
from demur.keys import header_from
from demur.models.base import Connection
from demur.models.served.services import COMPATIBLE, SERVICES, Service

# People paste an address with or without these endings.
_ENDINGS = {
    "openai": r"/chat/completions$",
    "anthropic": r"/v1(/messages)?$",
    "ollama": r"/(v1|api|api/chat)$",
}
_PUBLIC_QUERY = "api-version"
_SHORTEST_REAL_KEY = 12
# The headers with which the guarded app signed the request that is being checked.
app_credentials: ContextVar[Mapping[str, str] | None] = ContextVar("app_credentials", default=None)


@dataclass(frozen=True)
class Endpoint:
    service: Service
    model: str
    # Without credentials or a query, so safe to show and store.
    url: str
    # Whether the address is the vendor's own, so that its published prices apply.
    at_vendor: bool
    query: dict[str, str] = field(repr=False)
    # "user:password", where the address held them.
    login: str = field(repr=False)
    # False at an address that is neither the service's own nor one that the user gave for it.
    may_have_key: bool

    @property
    def key_variable(self) -> str:
        """The one that holds the key, or else the one that should."""
        names = self.service.key_variables
        return next((name for name in names if os.environ.get(name, "").strip()), names[0])

    @property
    def key(self) -> str:
        return header_from(self.key_variable) if self.may_have_key else ""

    @property
    def takes_the_apps_key(self) -> bool:
        """Behind a guard. A request that had to bring demur's own key holds none to pass on."""
        has_own = self.key or self.login or os.environ.get("DEMUR_API_KEY", "").strip()
        return self.may_have_key and not has_own

    def require_key(self) -> None:
        if not self.key and self.service.needs_key:
            raise InputError(f"there is no key for {self.service.name}; set {self.key_variable}")

    def headers(self) -> dict[str, str]:
        """What to send besides the API's usual header for the key."""
        headers = {}
        if self.service.key_header and self.key:
            headers[self.service.key_header] = self.key
        if self.login:
            headers["Authorization"] = f"Basic {b64encode(self.login.encode()).decode()}"
        return headers

    def secrets(self) -> list[str]:
        user, _, password = self.login.partition(":")
        in_query = [value for name, value in self.query.items() if name != _PUBLIC_QUERY]
        found = [self.key, password or user, b64encode(self.login.encode()).decode(), *in_query]
        return sorted(filter(None, found), key=len, reverse=True)


def hide_keys(text: str, secrets: list[str]) -> str:
    """A short secret, such as the key "none" for a local server, may well be an ordinary word."""
    for secret in secrets:
        if len(secret) >= _SHORTEST_REAL_KEY:
            text = text.replace(secret, "[hidden]")
    return text


def split_model(spec: str) -> tuple[str, str]:
    """The provider and the model's name in `provider:name`."""
    require_text(spec, "a model's name")
    provider, _, name = spec.partition(":")
    provider, name = provider.strip().lower(), name.strip()
    if provider not in ("local", *SERVICES) or not name:
        raise InputError(
            f"{spec!r} names no known provider and model; write provider:name, "
            f"where the provider is one of {', '.join(['local', *SERVICES])}"
        )
    return provider, name


def find_endpoint(connection: Connection) -> Endpoint:
    provider, model = split_model(connection.model)
    service = SERVICES[provider]
    given = connection.base_url or own_address(service)
    if not (address := given or service.url):
        raise InputError(
            f"there is no address for {provider}; "
            f"give {setting('base_url')} or set {service.url_variable}"
        )
    if not connection.base_url:
        require_text(address, str(service.url_variable))
    parts = parse_address(address.strip(), "base_url", "http://localhost:8000/v1")
    # OPENAI_BASE_URL says where the key beside it goes, as it does for OpenAI's own client.
    is_paired = _origin(address) == _origin(own_address(service))
    if provider == "openai" and given:
        service = _compatible_service(parts, is_paired)
    is_own = _origin(address) in map(_origin, (SERVICES[service.name].url, own_address(service)))
    path = re.sub(_ENDINGS[service.api], "", parts.path.rstrip("/"))
    if not path and service is not COMPATIBLE:
        path = service.path
    has_login = parts.username or parts.password
    return Endpoint(
        service,
        model,
        url=_origin(address) + path,
        at_vendor=_is_at(service, parts),
        query=dict(parse_qsl(parts.query)),
        login=unquote(f"{parts.username}:{parts.password or ''}") if has_login else "",
        may_have_key=is_own or is_paired or not connection.address_from,
    )


def own_address(service: Service) -> str:
    """What the service's own variable holds."""
    address = os.environ.get(service.url_variable or "", "").strip()
    if service.api == "ollama" and address and "://" not in address:
        # Ollama's own variable is usually a bare host.
        return f"http://{address}" if re.search(r":\d+$", address) else f"http://{address}:11434"
    return address


def parse_address(address: str, name: str, example: str) -> SplitResult:
    """`name` is the setting that gave it."""
    try:
        parts = urlsplit(address)
        host = (parts.hostname or "").encode("idna")
        if (
            parts.scheme in ("http", "https")
            and re.fullmatch(rb"[\w.:%-]+", host)
            and parts.port != 0
            and address.isprintable()
            and " " not in address
            # An unescaped / ? or # in a password would leave the rest of it in what is shown.
            and "@" not in parts.path + parts.query + parts.fragment
        ):
            return parts
    except ValueError:
        pass
    # The address is not quoted, because it may hold a password.
    raise InputError(f"the server's address is malformed; give a {setting(name)} like {example}")


def _origin(address: str | None) -> str:
    try:
        parts = urlsplit((address or "").strip())
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _compatible_service(parts: SplitResult, takes_openais_key: bool) -> Service:
    for service in SERVICES.values():
        if service.api == "openai" and _is_at(service, parts):
            if not takes_openais_key:
                return service
            variables = dict.fromkeys(service.key_variables + COMPATIBLE.key_variables)
            return replace(service, key_variables=tuple(variables), needs_key=False)
    return COMPATIBLE


def _is_at(service: Service, parts: SplitResult) -> bool:
    return any(f".{parts.hostname}".endswith(f".{domain}") for domain in service.domains)
