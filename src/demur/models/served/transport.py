"""One HTTP exchange with a service.

The vendors' SDKs would add only headers here, and took a quarter of a batch's processor time.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from demur.errors import setting
from demur.models.served.apis.adapter import Adapter, Json
from demur.models.served.client import Client, HttpFailure, Unreachable
from demur.models.served.faults import TRY_LATER, Fault, FaultKind
from demur.models.served.reply_limits import Oversized, check_values

# Once unpacked. A token takes a few bytes, or some kilobytes with its 20 alternatives.
_MOST_MB, _MOST_MB_WITH_LOGPROBS = 8, 64
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


@dataclass(frozen=True)
class Received:
    status: int
    headers: Mapping[str, str]
    # The body's JSON, or else its text.
    document: object


class Transport:
    def __init__(self, adapter: Adapter) -> None:
        endpoint = adapter.endpoint
        headers = {"Accept": "application/json", **adapter.headers(), **endpoint.headers()}
        # The whole call has a deadline. A limit on silence misses a reply that arrives slowly.
        self._client = Client(endpoint.url + adapter.path, headers)
        self._query = endpoint.query

    async def send(self, body: Json, credentials: Mapping[str, str]) -> Received:
        most_mb = _MOST_MB_WITH_LOGPROBS if body.get("logprobs") else _MOST_MB
        try:
            sent = _encode(body).encode()
            async with self._client.post(sent, credentials, query=self._query) as response:
                content = await response.read(most_mb)
            check_values(content)
        except Oversized as what:
            remedy = f"check {setting('base_url')}"
            raise Fault(FaultKind.OVERSIZED, f"sent {what}", remedy) from None
        except Unreachable as error:
            remedy = f"check that it is running, and {setting('base_url')}"
            raise Fault(FaultKind.UNREACHABLE, "cannot be reached", remedy, str(error)) from None
        except HttpFailure as error:
            raise Fault(FaultKind.OVERLOADED, "broke off the call", TRY_LATER, str(error)) from None
        try:
            document = json.loads(content)
        except (ValueError, RecursionError):
            document = content.decode(errors="replace")
        return Received(response.status_code, response.headers, document)

    async def aclose(self) -> None:
        await self._client.aclose()
