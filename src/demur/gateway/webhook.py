"""Posting stored events to the operator's receiver, signed as Standard Webhooks lays down."""

import asyncio
import base64
import hmac
import logging
import os
import secrets
import time
from urllib.parse import urlsplit

from sqlalchemy.exc import SQLAlchemyError

from demur.errors import InputError
from demur.gateway.metrics import Metrics
from demur.gateway.storage import outbox, tables
from demur.gateway.storage.patience import cause_of
from demur.gateway.storage.store import Store
from demur.models.served.client import Client, HttpFailure
from demur.models.served.reply_limits import Oversized

log = logging.getLogger(__name__)

_PREFIX = "whsec_"
_SECRET_BYTES = 24
_SECONDS_TO_REPLY = 15
_SECONDS_BETWEEN_LOOKS = 0.5
_LONGEST_BACKOFF = 600
# While nothing gets through, a long backlog is not tried event after event.
_LONGEST_PAUSE = 10


class Webhook:
    def __init__(self, url: str) -> None:
        secret = os.environ.get("DEMUR_WEBHOOK_SECRET", "").strip()
        self.one_off_secret = None
        if not secret:
            made_up = base64.b64encode(secrets.token_bytes(_SECRET_BYTES)).decode()
            secret = self.one_off_secret = _PREFIX + made_up
        self._key = _key_of(secret)
        self._client = Client(_checked(url), {})

    async def keep_delivering(self, store: Store, metrics: Metrics) -> None:
        failures = 0
        try:
            while True:
                try:
                    delivered = await self._deliver_one(store, metrics)
                except SQLAlchemyError as error:
                    log.error("the webhook's events could not be read yet: %s", cause_of(error))
                    delivered = False
                if delivered is None:
                    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                elif failures := 0 if delivered else failures + 1:
                    await asyncio.sleep(_backoff(failures, _LONGEST_PAUSE))
        finally:
            await self._client.aclose()

    async def _deliver_one(self, store: Store, metrics: Metrics) -> bool | None:
        """None if no event is due."""
        event = await asyncio.to_thread(outbox.take, store.engine, _SECONDS_TO_REPLY + 5)
        if event is None:
            return None
        problem = await self._post(event.id, event.body)
        metrics.deliveries.labels(str(problem is None).lower()).inc()
        if problem is None:
            await asyncio.to_thread(store.change, tables.outbox.delete().filter_by(id=event.id))
            return True
        fields = {"event": event.id, "attempt": event.attempts, "problem": problem}
        log.warning("the webhook failed, and will be tried again", extra={"fields": fields})
        due = time.time() + _backoff(event.attempts, _LONGEST_BACKOFF)
        postponing = tables.outbox.update().filter_by(id=event.id).values(due=due)
        await asyncio.to_thread(store.change, postponing)
        return False

    async def _post(self, id: str, body: str) -> str | None:
        """What went wrong, in words that hold nothing of the URL."""
        now = str(int(time.time()))
        signed = hmac.digest(self._key, f"{id}.{now}.{body}".encode(), "sha256")
        headers = {
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }
        posting = self._client.post(body.encode(), headers)
        try:
            async with asyncio.timeout(_SECONDS_TO_REPLY), posting as response:
                return None if response.status_code < 300 else f"status {response.status_code}"
        except (HttpFailure, Oversized, TimeoutError) as error:
            return type(error).__name__


def _backoff(failures: int, longest: float) -> float:
    return min(2.0 ** min(failures - 1, 20), longest)


def _key_of(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SECRET_BYTES:
        raise InputError(
            f"DEMUR_WEBHOOK_SECRET is not {_SECRET_BYTES} or more bytes in base64; "
            f"make one with: echo {_PREFIX}$(openssl rand -base64 32)"
        )
    return key


def _checked(address: str) -> str:
    try:
        url = urlsplit(address)
        host = (url.hostname or "").encode("idna")
        if url.scheme in ("http", "https") and host and url.port != 0 and address.isprintable():
            return address
    except ValueError:
        pass
    raise InputError("--webhook is not a web address; give one such as https://example.com/demur")
