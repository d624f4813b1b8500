"""Counting the shadowed replies that are never checked, also those that a killed process held."""

import asyncio
import time
import uuid
from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import ledgers, shadows

_SECONDS_BETWEEN_SAVES = 5
# A process that has saved nothing for this long is taken to be gone, with all that it held.
_SECONDS_ALIVE = 30


class Losses:
    def __init__(self, store: Store, ledger: str) -> None:
        self._store, self._ledger, self._process = store, ledger, uuid.uuid4().hex
        self._waiting = self._dropped = 0
        self._changed, self._saved = asyncio.Event(), asyncio.Event()
        self._is_closing = False
        self._saving = asyncio.create_task(self._keep_saving())

    def expect(self) -> asyncio.Event:
        """One more reply is owed a check. The event is set once the database knows."""
        self._waiting += 1
        self._changed.set()
        return self._saved

    def settle(self, *, is_dropped: bool) -> None:
        self._waiting -= 1
        self._dropped += is_dropped
        self._changed.set()

    async def aclose(self) -> None:
        self._is_closing = True
        self._changed.set()
        await self._saving

    async def _keep_saving(self) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                seconds = _SECONDS_BETWEEN_SAVES if self._waiting or self._dropped else None
                await asyncio.wait_for(self._changed.wait(), seconds)
            self._changed.clear()
            saved, self._saved = self._saved, asyncio.Event()
            is_last, dropped = self._is_closing, self._dropped
            # After a failure, the next save makes up for it.
            with suppress(SQLAlchemyError):
                await asyncio.to_thread(self._save, self._waiting, dropped)
                self._dropped -= dropped
            saved.set()

    def _save(self, waiting: int, dropped: int) -> None:
        own = {"process": self._process, "ledger": self._ledger}
        with self._store.engine.begin() as connection:
            connection.execute(shadows.delete().filter_by(**own))
            if waiting:
                until = time.time() + _SECONDS_ALIVE
                connection.execute(shadows.insert(), own | {"waiting": waiting, "until": until})
            if dropped:
                more = ledgers.c.dropped + dropped
                connection.execute(ledgers.update().filter_by(id=self._ledger).values(dropped=more))


def presume_others_gone(store: Store) -> None:
    """A start often follows a kill. A replica that still runs says so at its next save."""
    store.change(shadows.update().values(until=0))


def dropped_in(store: Store, ledger: str) -> int:
    counted = sa.select(ledgers.c.dropped).filter_by(id=ledger)
    held = (
        sa.select(shadows.c.waiting).filter_by(ledger=ledger).where(shadows.c.until < time.time())
    )
    return sum(count for (count,) in store.rows(counted.union_all(held)))
