"""Giving a verdict, and taking one back. Each change joins its item's history."""

import uuid
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from demur.desk import worklists
from demur.formats.document import convert
from demur.formats.gateway import ChangeV3, MarkV2, ReviewV1
from demur.gateway.storage import outbox
from demur.gateway.storage.matching import folded, waiting_item
from demur.gateway.storage.records import Change, Item, Mark, Review, Worklist, change_of
from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import decisions, history

_column = decisions.c
_IDS_IN_AN_EVENT = 1000


class NotListed(Exception):
    """The decision is unknown, or needs no verdict in this list."""


class Outdated(Exception):
    """The item is no longer as the reviewer saw it."""

    def __init__(self, item: Item) -> None:
        self.item = item


@dataclass(frozen=True)
class Target:
    worklist: Worklist
    id: str
    # The one that the reviewer saw.
    version: int | None = None
    # With no version: a verdict under the same name may be changed.
    replace: bool = False


def settle(store: Store, target: Target, verdict: Review | Mark, *, reusable: bool = False) -> Item:
    name, change = target.worklist, change_of(verdict)
    with store.taking_turns() as connection:
        item = _item(connection, target)
        earlier = getattr(item, name)
        # The reply to the first try was lost.
        if earlier and earlier.model_copy(update={"at": verdict.at}) == verdict:
            return item
        is_own = earlier and target.replace and earlier.reviewer == verdict.reviewer
        if earlier and target.version is None and not is_own:
            raise Outdated(item)
        values: dict[str, Any] = {
            name: convert(verdict, ReviewV1 if name == "review" else MarkV2).model_dump_json(),
            f"{name}_open": False,
            f"{name}_at": verdict.at.timestamp(),
            f"{name}_words": folded(verdict.answer or ""),
        }
        if name == "review":
            # A later identical request then starts an item of its own.
            values |= {"item": uuid.uuid4().hex, "reusable": reusable and bool(verdict.answer)}
            if verdict.answer:
                # Or withdrawing this answer would bring an older one back.
                same = _column.request == _request(connection, target.id)
                connection.execute(
                    decisions.update().where(same, _column.reusable).values(reusable=False)
                )
        return _apply(store, connection, target, item, change, values)


def reopen(store: Store, target: Target, change: Change) -> Item:
    name = target.worklist
    with store.taking_turns() as connection:
        item = _item(connection, target)
        if getattr(item, name) is None:
            return item
        values: dict[str, Any] = {name: None, f"{name}_open": True, f"{name}_words": None}
        if name == "review":
            shared = waiting_item(item.ledger, _request(connection, target.id))
            values |= {"item": shared, "reusable": False}
        return _apply(store, connection, target, item, change, values)


def withdraw(store: Store, target: Target, change: Change) -> Item:
    with store.taking_turns() as connection:
        item = _item(connection, target)
        if not item.reusable:
            return item
        return _apply(store, connection, target, item, change, {"reusable": False})


def _item(connection: sa.Connection, target: Target) -> Item:
    for item in worklists.items(connection, target.worklist, [target.id]):
        return item
    raise NotListed


def _request(connection: sa.Connection, id: str) -> str:
    return str(connection.scalar(sa.select(_column.request).filter_by(id=id)))


def _apply(
    store: Store,
    connection: sa.Connection,
    target: Target,
    item: Item,
    change: Change,
    values: dict[str, Any],
) -> Item:
    if target.version not in (None, item.version):
        raise Outdated(item)
    update = decisions.update().where(worklists.item_column(target.worklist) == item.item)
    changed = connection.execute(update.values(values).returning(_column.number, _column.id))
    numbers, ids = zip(*sorted(changed), strict=True)
    # With the newest request, so that the history lasts as long as the item.
    row = {"decision": numbers[-1], "worklist": target.worklist}
    connection.execute(
        history.insert(), row | {"change": convert(change, ChangeV3).model_dump_json()}
    )
    item = _item(connection, target)
    if store.announces and target.worklist == "review":
        told = {"reviewer": change.reviewer, "review": item.review, "version": item.version}
        for start in range(0, len(ids), _IDS_IN_AN_EVENT):
            some = list(ids[start : start + _IDS_IN_AN_EVENT])
            about = outbox.about_an_item(store.name_of(item.ledger), some, item.question.text)
            at = connection.scalar(sa.select(sa.func.min(_column.at)).where(_column.id.in_(some)))
            outbox.add(connection, f"item.{change.action}", about | told, at)
    return item
