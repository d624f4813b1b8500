"""One HTTP exchange with a service.

The vendors' SDKs would add only headers here, and took a quarter of a batch's processor time.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.request import getproxies

from demur.errors import setting
from demur.models.served.apis.adapter import Adapter, Json
from demur.models.served.faults import TRY_LATER, Fault, FaultKind
from demur.models.served.network import Unreachable, may_use_proxy
from demur.models.served.reply_limits import Oversized, check_values

if TYPE_CHECKING:
    from demur.models.served.clients import ThroughProxy
    from demur.models.served.direct import Direct

# Once unpacked. A token takes a few bytes, or some kilobytes with its 20 alternatives.
_MOST_MB, _MOST_MB_WITH_LOGPROBS = 8, 64
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    # The body's JSON, or else its text.
    document: object


class Transport:
    def __init__(self, adapter: Adapter) -> None:
        endpoint = adapter.endpoint
        headers = {**_HEADERS, **adapter.headers(), **endpoint.headers()}
        # The whole call has a deadline. A limit on silence misses a reply that arrives slowly.
        self._client = _client_for(endpoint.url)(
            endpoint.url + adapter.path, endpoint.query, headers
        )

    async def send(self, body: Json, credentials: Mapping[str, str]) -> Response:
        most_mb = _MOST_MB_WITH_LOGPROBS if body.get("logprobs") else _MOST_MB
        try:
            sent = _encode(body).encode()
            status, headers, content = await self._client.post(sent, most_mb, credentials)
            check_values(content)
        except Oversized as what:
            remedy = f"check {setting('base_url')}"
            raise Fault(FaultKind.OVERSIZED, f"sent {what}", remedy) from None
        except Unreachable as error:
            remedy = f"check that it is running, and {setting('base_url')}"
            raise Fault(FaultKind.UNREACHABLE, "cannot be reached", remedy, str(error)) from None
        except OSError as error:
            raise Fault(FaultKind.OVERLOADED, "broke off the call", TRY_LATER, str(error)) from None
        try:
            document = json.loads(content)
        except (ValueError, RecursionError):
            document = content.decode(errors="replace")
        return Response(status, headers, document)

    async def aclose(self) -> None:
        await self._client.aclose()


def _client_for(url: str) -> "type[Direct | ThroughProxy]":
    if may_use_proxy(url) and getproxies().keys() & {"all", url.partition(":")[0]}:
        from demur.models.served.clients import ThroughProxy

        return ThroughProxy
    from demur.models.served.direct import Direct

    return Direct
