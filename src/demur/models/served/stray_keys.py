"""Warning that a key is about to go to a host that its user did not name for it."""

import logging
from urllib.parse import urlsplit

from demur.errors import setting
from demur.models.base import Connection
from demur.models.served.endpoint import find_endpoint, own_address, split_model
from demur.models.served.services import SERVICES

log = logging.getLogger(__name__)


class KeyWatch:
    """For the models of one command, or one `Demur`. It warns once of each key and host."""

    def __init__(self) -> None:
        self._warned: set[tuple[str, str]] = set()
        self._first_variable_at: dict[str, str] = {}

    def check(self, connection: Connection, source: str | None) -> None:
        """`source` is what gave the address, unless that was `base_url`."""
        endpoint = find_endpoint(connection)
        variable, host = endpoint.key_variable, _origin(endpoint.url)
        first = self._first_variable_at.setdefault(host, variable)
        # A login takes the key's place in the usual header.
        if not endpoint.key or (endpoint.login and not endpoint.service.key_header):
            return
        vendor = SERVICES[endpoint.service.name]
        provider = SERVICES[split_model(connection.model)[0]]
        if variable not in vendor.key_variables:
            why = f"because {vendor.key_variables[0]} is not set; put that service's key there"
        elif host in map(_origin, (vendor.url, own_address(vendor), own_address(provider))):
            return
        elif source:
            why = (
                f"which comes from {source}; if you mean that, give the address as "
                f"{setting('base_url')}, and if not, unset {variable}"
            )
        elif variable != first:
            why = (
                f"because {setting('base_url')} holds for the models of every provider; "
                "if it is not for this one, run them apart"
            )
        else:
            return
        if (variable, host) not in self._warned:
            self._warned.add((variable, host))
            log.warning("the key in %s will be sent to %s, %s", variable, host, why)


def _origin(address: str | None) -> str:
    try:
        parts = urlsplit(address or "")
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
