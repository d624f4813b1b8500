"""Events that wait for the webhook. Each is written in the transaction of what it tells."""

import json
import time
import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from demur.gateway.storage.tables import outbox


def add(
    connection: sa.Connection, kind: str, data: dict[str, Any], at: float | None = None
) -> None:
    """`at` is the time of the decision whose words it holds."""
    event = {"type": kind, "timestamp": datetime.now(UTC), "data": data}
    body = json.dumps(event, default=to_jsonable_python)
    row = {"id": f"msg_{uuid.uuid4().hex}", "body": body, "due": time.time(), "attempts": 0}
    connection.execute(outbox.insert(), row | {"at": at})


def about_an_item(gate: str, ids: list[str], question: str) -> dict[str, Any]:
    return {"gate": gate, "ids": ids, "question": question, "link": f"/review#queue/item/{ids[0]}"}


def take(engine: sa.Engine, seconds: float) -> Any:
    """The event that is due first, if any. No replica takes it again for this long."""
    now = time.time()
    due = outbox.select().where(outbox.c.due <= now).order_by("due", "number").limit(1)
    with engine.begin() as connection:
        if (row := connection.execute(due).first()) is None:
            return None
        untaken = outbox.update().filter_by(id=row.id, attempts=row.attempts)
        taking = untaken.values(due=now + seconds, attempts=row.attempts + 1)
        return connection.execute(taking.returning(outbox)).first()
