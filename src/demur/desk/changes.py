"""Giving a verdict, and taking one back. Each change joins its item's history."""

import uuid
from typing import Any

import sqlalchemy as sa

from demur.desk import worklists
from demur.gateway.refusals import Refusal
from demur.gateway.storage import outbox
from demur.gateway.storage.matching import folded, waiting_item
from demur.gateway.storage.records import Change, Item, Mark, Review, Worklist
from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import decisions, history

_column = decisions.c
_IDS_IN_AN_EVENT = 1000


def apply(
    store: Store,
    worklist: Worklist,
    id: str,
    change: Change,
    version: int | None = None,
    *,
    replace: bool = False,
    reuses: bool = False,
) -> Item:
    """`version` is the one that the reviewer saw. With none, `replace` changes their verdict."""
    with store.taking_turns() as connection:
        if not (found := worklists.items(connection, worklist, [id])):
            message = f"no decision with this id needs a {worklist}; it may have been purged"
            raise Refusal(404, "not_found", message)
        item, earlier, verdict = found[0], getattr(found[0], worklist), _verdict_in(change)
        withdraws = change.action == "withdrawn"
        # Sent again, because the reply to the first try was lost.
        is_same = verdict == (earlier and earlier.model_copy(update={"at": change.at}))
        if not item.reusable if withdraws else is_same:
            return item
        overwrites = verdict and earlier and not (replace and earlier.reviewer == change.reviewer)
        if overwrites if version is None else version != item.version:
            code, message = "changed", "this one has changed since you opened it"
            if earlier:
                code = "already_settled"
                message = f"{earlier.reviewer} has already dealt with this one"
            raise Refusal(409, code, message, beside={"entry": item})
        values: dict[str, Any] = {
            worklist: verdict and verdict.model_dump_json(),
            f"{worklist}_open": verdict is None,
            f"{worklist}_words": folded(change.answer or ""),
        }
        if verdict:
            values[f"{worklist}_at"] = change.at.timestamp()
        if withdraws:
            values = {"reusable": False}
        elif worklist == "review":
            request = str(connection.scalar(sa.select(_column.request).filter_by(id=id)))
            # After a verdict, a later identical request starts an item of its own.
            values["item"] = uuid.uuid4().hex if verdict else waiting_item(item.ledger, request)
            values["reusable"] = reuses and bool(change.answer)
            if change.answer:
                # Or withdrawing this answer would bring an older one back.
                older = decisions.update().filter_by(request=request, reusable=True)
                connection.execute(older.values(reusable=False))
        update = decisions.update().where(worklists.item_column(worklist) == item.item)
        returning = update.values(values).returning(_column.number, _column.id, _column.at)
        changed = sorted(connection.execute(returning))
        # With the newest request, so that the history lasts as long as the item.
        row = {"decision": changed[-1].number, "worklist": worklist}
        connection.execute(history.insert(), row | {"change": change.model_dump_json()})
        (item,) = worklists.items(connection, worklist, [id])
        if store.announces and worklist == "review":
            _announce(connection, store.ledger(item.ledger).name, item, change, changed)
        return item


def _verdict_in(change: Change) -> Review | Mark | None:
    given, action = change.model_dump(exclude={"action"}), change.action
    if action == "answered" or action == "dismissed":
        return Review(**given, status=action)
    if action in ("right", "wrong", "unjudged"):
        return Mark(**given, correct=action == "right", unjudged=action == "unjudged")
    return None


def _announce(
    connection: sa.Connection, gate: str, item: Item, change: Change, requests: list[Any]
) -> None:
    told = {"reviewer": change.reviewer, "review": item.review, "version": item.version}
    for start in range(0, len(requests), _IDS_IN_AN_EVENT):
        _, ids, times = zip(*requests[start : start + _IDS_IN_AN_EVENT], strict=True)
        about = outbox.about_an_item(gate, list(ids), item.question.text)
        outbox.add(connection, f"item.{change.action}", about | told, min(times))
