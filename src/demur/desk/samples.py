"""What the overview and the export read from one ledger."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from demur.core.decision import Frozen, Unchecked
from demur.core.question import App
from demur.desk.worklists import Query
from demur.formats.decision import DecisionV3
from demur.gateway.storage.records import REUSED, read_question
from demur.gateway.storage.store import Store
from demur.gateway.storage.tables import decisions

_column = decisions.c
# A reply that was never checked has no score, and is no part of coverage.
_NOT_UNCHECKED = _column.unchecked.is_(None)


class Traffic(Frozen):
    answered: int = 0
    abstained: int = 0
    unparseable: int = 0
    failed: int = 0
    # US dollars, over the decisions whose price is known.
    cost: float = 0.0
    unpriced: int = 0
    latest_number: int = 0

    @property
    def questions(self) -> int:
        """As everywhere, failures say nothing of the model and are left out."""
        return self.answered + self.abstained + self.unparseable


def traffic(store: Store, ledger: str) -> Traffic:
    query = sa.select(
        _column.outcome,
        sa.func.count().label("all"),
        sa.func.count(_column.cost).label("priced"),
        sa.func.sum(_column.cost).label("cost"),
        sa.func.max(_column.number).label("latest"),
    )
    query = query.where(_column.ledger == ledger, _NOT_UNCHECKED)
    rows = store.rows(query.group_by(_column.outcome))
    return Traffic(
        **{row.outcome: row.all for row in rows},
        cost=sum(row.cost or 0.0 for row in rows),
        unpriced=sum(row.all - row.priced for row in rows),
        latest_number=max((row.latest for row in rows), default=0),
    )


class UncheckedCount(Frozen):
    kind: Unchecked
    passed: int
    declined: int


def unchecked(store: Store, ledger: str) -> list[UncheckedCount]:
    query = sa.select(
        _column.unchecked.label("kind"),
        sa.func.count().filter(_column.outcome == "answered").label("passed"),
        sa.func.count().filter(_column.outcome == "abstained").label("declined"),
    )
    query = query.where(_column.ledger == ledger, _column.unchecked != REUSED)
    query = query.group_by(_column.unchecked)
    return [UncheckedCount(**row._asdict()) for row in store.rows(query.order_by("kind"))]


def reused(store: Store, ledger: str) -> int:
    query = sa.select(sa.func.count()).where(_column.ledger == ledger, _column.unchecked == REUSED)
    return int(store.rows(query)[0][0])


def scores(store: Store, ledger: str, *, count: int, up_to: int | None = None) -> list[Any]:
    """The outcome and score of the first decisions or, newest first, of the last `up_to` one."""
    query = sa.select(_column.outcome, _column.score).limit(count)
    query = query.where(_column.ledger == ledger, _column.outcome != "failed", _NOT_UNCHECKED)
    if up_to is None:
        return store.rows(query.order_by(_column.number))
    return store.rows(query.where(_column.number <= up_to).order_by(_column.number.desc()))


def latest_notes(store: Store, ids: list[str], count: int) -> list[list[str]]:
    """The notes of each of the latest decisions in these ledgers together, checked or not."""
    texts = _latest(store, "decision", ids, count)
    return [DecisionV3.model_validate_json(text).notes for text in texts]


def latest_apps(store: Store, ledger: str, count: int) -> list[App]:
    questions = map(read_question, _latest(store, "question", [ledger], count, _NOT_UNCHECKED))
    return [question.app for question in questions if question.app]


def _latest(store: Store, column: str, ids: list[str], count: int, *only: Any) -> list[str]:
    query = sa.select(_column.number, _column[column]).order_by(_column.number.desc()).limit(count)
    query = query.where(_column.outcome != "failed", *only)
    rows = [tuple(row) for id in ids for row in store.rows(query.where(_column.ledger == id))]
    return [text for _, text in sorted(rows)[-count:]]


def audit_size(store: Store, ledger: str) -> int:
    return int(
        store.rows(sa.select(sa.func.count()).where(_audited(decisions, ledger, None)))[0][0]
    )


def export_size(store: Store, ledger: str, since: datetime | None) -> int:
    return int(store.rows(sa.select(sa.func.count()).where(_sampled(ledger, since)))[0][0])


def lowest_share(store: Store, ledger: str) -> float:
    return float(store.rows(_lowest_share(ledger, None))[0][0])


def counted_audit(
    store: Store, ledger: str, since: datetime | None, columns: Sequence[str]
) -> list[Any]:
    """The audit sample in order of arrival, up to its first unmarked item."""
    query = sa.select(*(_column[name] for name in columns)).order_by(_column.number)
    query = query.where(_sampled(ledger, since), _is_counted(ledger, since))
    return store.rows(query, is_long=True)


def random_audit(
    store: Store, ledger: str, since: datetime | None, columns: Sequence[str], count: int
) -> list[Any]:
    """In order of arrival, marked or not. Ids are random, so the lowest are a fair sample."""
    query = sa.select(_column.number, *(_column[name] for name in columns))
    query = query.where(_sampled(ledger, since)).order_by(_column.id).limit(count)
    return sorted(store.rows(query, is_long=True), key=lambda row: row.number)


def _is_counted(ledger: str, since: datetime | None) -> sa.ColumnElement[bool]:
    """Marks beyond a gap were chosen by reviewers, who may well pass over what is hard."""
    unmarked = sa.select(sa.func.min(_column.number)).where(
        _sampled(ledger, since), _column.mark_open == sa.true()
    )
    end = sa.func.coalesce(unmarked.correlate(None).scalar_subquery(), _column.number + 1)
    return _column.number < end


def _sampled(ledger: str, since: datetime | None) -> sa.ColumnElement[bool]:
    """Where shadow mode checked fewer replies for a time, all times are thinned to that share."""
    is_drawn = sa.func.coalesce(_column.draw, 0) < _lowest_share(ledger, since).scalar_subquery()
    return _audited(decisions, ledger, since) & is_drawn


def _lowest_share(ledger: str, since: datetime | None) -> Query:
    period = decisions.alias()
    lowest = sa.func.coalesce(sa.func.min(period.c.share), 1.0)
    return sa.select(lowest).where(_audited(period, ledger, since))


def _audited(table: sa.FromClause, ledger: str, since: datetime | None) -> sa.ColumnElement[bool]:
    # A time that was shown was rounded to the microsecond, and must still take in its own item.
    period = [table.c.at > since.timestamp() - 1e-6] if since else []
    return sa.and_(table.c.ledger == ledger, table.c.audited == sa.true(), *period)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
