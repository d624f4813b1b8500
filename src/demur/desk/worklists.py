"""Reading the queue and the audit. An item is listed by the oldest of its identical requests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sqlalchemy as sa

from demur.gateway.storage.matching import folded
from demur.gateway.storage.records import Change, Item, Worklist, read_change, read_entry
from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import decisions, history
from demur.stored import digest

Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"
_column = decisions.c
# With fewer digits, a number in a question would also find ids.
_START_OF_AN_ID = re.compile(r"(?:chatcmpl-|resp_)?([0-9a-f]{8,32})")


@dataclass(frozen=True)
class Selection:
    worklist: Worklist
    done: bool = False
    ledgers: Sequence[str] = ()
    search: str = ""

    def query(self, *columns: Any) -> Query:
        """Those waiting come oldest first, and those done with the latest verdict first."""
        query = sa.select(*columns).where(_column[f"{self.worklist}_open"] == (not self.done))
        if self.worklist == "review":
            older = decisions.alias()
            is_older = (older.c.item == _column.item) & (older.c.number < _column.number)
            query = query.where(~sa.exists().where(is_older))
        if self.ledgers:
            query = query.where(_column.ledger.in_(self.ledgers))
        if folded(self.search):
            query = query.where(self._is_found())
        if self.done:
            return query.order_by(_column[f"{self.worklist}_at"].desc(), _column.number.desc())
        return query.order_by(_column.number)

    def _is_found(self) -> sa.ColumnElement[bool]:
        words = _column.words + " " + sa.func.coalesce(_column[f"{self.worklist}_words"], "")
        terms = folded(self.search).split()
        has_words = sa.and_(*(words.contains(term, autoescape=True) for term in terms))
        any_of = decisions.alias()
        is_named = any_of.c.reply == digest(self.search.strip())
        if start := _START_OF_AN_ID.fullmatch(folded(self.search)):
            is_named |= any_of.c.id.startswith(start[1])
        key = item_column(self.worklist)
        return has_words | key.in_(sa.select(any_of.c[key.name]).where(is_named))


def item_column(worklist: Worklist) -> sa.Column[str]:
    """In the audit every request is a draw of its own, also a repeated one."""
    return _column.item if worklist == "review" else _column.id


def page(store: Store, selection: Selection, past: int | None, size: int) -> list[Item]:
    query, number = selection.query(decisions), _column.number
    if past is not None and selection.done:
        at = _column[f"{selection.worklist}_at"]
        seen = store.rows(sa.select(at).where(number == past, at.is_not(None)))
        is_past = sa.tuple_(at, number) < (seen[0][0], past) if seen else number < past
        query = query.where(is_past)
    elif past is not None:
        query = query.where(number > past)
    with store.snapshot() as connection:
        return _items(connection, selection.worklist, query.limit(size))


def items(connection: sa.Connection, worklist: Worklist, ids: Sequence[str]) -> list[Item]:
    """By the id of any of their requests, whether they wait or are done."""
    is_listed = _column[f"{worklist}_open"].is_not(None)
    query = decisions.select().where(_column.id.in_([id for id in ids if id.isalnum()]), is_listed)
    return _items(connection, worklist, query.order_by(_column.number))


def _items(connection: sa.Connection, worklist: Worklist, query: Query) -> list[Item]:
    rows, key = connection.execute(query).all(), item_column(worklist)
    keys = [getattr(row, key.name) for row in rows]
    counts = _counts(connection, worklist, keys)
    changes: dict[str, list[Change]] = {one: [] for one in keys}
    for one, text in connection.execute(
        _of_history(worklist, keys, history.c.change).order_by(history.c.number)
    ):
        changes[one].append(read_change(text))
    return [
        Item(
            **dict(read_entry(row)),
            item=one,
            count=counts[one],
            version=len(changes[one]),
            history=changes[one],
            reusable=bool(row.reusable),
        )
        for row, one in zip(rows, keys, strict=True)
    ]


def _counts(connection: sa.Connection, worklist: Worklist, keys: list[str]) -> dict[str, int]:
    key = item_column(worklist)
    query = sa.select(key, sa.func.count()).where(key.in_(keys)).group_by(key)
    return dict(connection.execute(query).all())


def _of_history(worklist: Worklist, keys: list[str], column: Any) -> Query:
    key = item_column(worklist)
    query = sa.select(key, column).join_from(decisions, history)
    return query.where(key.in_(keys), history.c.worklist == worklist)


def outline(store: Store, selection: Selection, size: int) -> tuple[list[dict[str, Any]], int]:
    """Enough of the first items to tell which have changed, and how many there are in all."""
    worklist, key = selection.worklist, item_column(selection.worklist)
    query = selection.query(_column.id, key.label("key"))
    with store.snapshot() as connection:
        rows = connection.execute(query.limit(size)).all()
        total = len(rows)
        if total == size:
            everything = sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
            total = connection.execute(everything).scalar_one()
        keys = [row.key for row in rows]
        counts = _counts(connection, worklist, keys)
        changes = _of_history(worklist, keys, sa.func.count()).group_by(key)
        versions = {row[0]: row[1] for row in connection.execute(changes)}
    lines = [
        {"id": id, "item": one, "count": counts[one], "version": versions.get(one, 0)}
        for id, one in rows
    ]
    return lines, total


def waiting(store: Store, worklist: Worklist) -> dict[str, int]:
    """How many items wait for a verdict, by ledger."""
    count = sa.func.count(item_column(worklist).distinct())
    query = sa.select(_column.ledger, count).group_by(_column.ledger)
    return dict(store.rows(query.where(_column[f"{worklist}_open"] == sa.true())))
