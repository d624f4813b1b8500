"""Who has which item open. It guides reviewers apart, and forbids nothing."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from demur.gateway.storage.records import Worklist
from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import decisions, presence

# A browser may wake a tab in the background only once a minute.
_SECONDS_HELD = 90


def open_first_free(
    store: Store, worklist: Worklist, tab: str, reviewer: str, ids: Sequence[str]
) -> str | None:
    """Of `ids`, the first that waits and is open nowhere else, if any is."""
    now = time.time()
    with store.taking_turns() as connection:
        connection.execute(
            presence.delete().where((presence.c.tab == tab) | (presence.c.until < now))
        )
        if not ids:
            return None
        held = set(connection.scalars(sa.select(presence.c.id).filter_by(worklist=worklist)))
        is_waiting = decisions.c[f"{worklist}_open"] == sa.true()
        query = sa.select(decisions.c.id).where(decisions.c.id.in_(ids), is_waiting)
        waiting = set(connection.scalars(query))
        id = min(ids, key=lambda id: (id not in waiting, id in held))
        row = {"tab": tab, "worklist": worklist, "id": id, "reviewer": reviewer}
        connection.execute(presence.insert(), row | {"until": now + _SECONDS_HELD})
        return id


def open_by(store: Store, worklist: Worklist, apart_from: str | None) -> dict[str, list[str]]:
    """Reviewers' names, by the id that each has open."""
    names: dict[str, list[str]] = {}
    query = presence.select().filter_by(worklist=worklist).where(presence.c.until > time.time())
    for row in store.rows(query.order_by(presence.c.reviewer)):
        if row.tab != apart_from:
            names.setdefault(row.id, []).append(row.reviewer)
    return names
