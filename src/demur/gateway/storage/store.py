"""Writing decisions and verdicts, and finding them again. All but `add` block."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from queue import SimpleQueue
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from demur.core.assessment import Assessment
from demur.core.decision import Decision
from demur.core.question import Question
from demur.formats.decision import AssessmentV2, DecisionV2, QuestionV2
from demur.formats.document import convert
from demur.formats.gateway import BreakV2, MarkV2, ReviewV1
from demur.gateway.storage.records import (
    Break,
    Entry,
    Ledger,
    Mark,
    Review,
    Worklist,
    read_assessment,
    read_mark,
    read_question,
)
from demur.gateway.storage.tables import decisions, ledgers
from demur.stored import digest

_VERDICTS: dict[Worklist, type[ReviewV1 | MarkV2]] = {"review": ReviewV1, "mark": MarkV2}
_PURGED_AT_ONCE = 1000


class Store:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self._writer = ThreadPoolExecutor(1, "demur-store")
        self._unwritten: SimpleQueue[tuple[dict[str, Any], Future[None]]] = SimpleQueue()

    def close(self) -> None:
        self._writer.shutdown()
        self.engine.dispose()

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    def _change(self, statement: sa.Executable) -> int:
        with self.engine.begin() as connection:
            return connection.execute(statement).rowcount

    def register(self, served: Iterable[Ledger]) -> None:
        for ledger in served:
            stored = ledger.to_json()
            if not self._change(ledgers.update().filter_by(id=ledger.id).values(ledger=stored)):
                with suppress(IntegrityError):  # another replica was quicker
                    self._change(ledgers.insert().values(id=ledger.id, ledger=stored))

    def ledgers(self) -> dict[str, Ledger]:
        return {row.id: Ledger.from_json(row.ledger) for row in self.rows(ledgers.select())}

    def count_dropped(self, ledger: str, count: int) -> None:
        more = ledgers.c.dropped + count
        self._change(ledgers.update().filter_by(id=ledger).values(dropped=more))

    def break_of(self, ledger: str) -> Break | None:
        for (text,) in self.rows(sa.select(ledgers.c.broken).filter_by(id=ledger)):
            if text:
                return convert(BreakV2.model_validate_json(text), Break)
        return None

    def replace_break(self, ledger: str, old: Break | None, new: Break | None) -> None:
        """Unless another replica has stored a break since `old` was read as none."""
        update = ledgers.update().filter_by(id=ledger, **({} if old else {"broken": None}))
        self._change(update.values(broken=new and convert(new, BreakV2).model_dump_json()))

    def last_used(self, ids: Sequence[str]) -> str | None:
        """Of these ledgers, the one with the latest decision."""
        latest = sa.select(sa.func.max(decisions.c.number))
        numbers = {id: self.rows(latest.where(decisions.c.ledger == id))[0][0] for id in ids}
        return max(filter(numbers.get, numbers), key=numbers.__getitem__, default=None)

    def add(
        self,
        ledger: str,
        question: Question,
        decision: Decision,
        audited: Assessment | None,
        reply_id: str | None = None,
        part: int | None = None,
    ) -> Future[None]:
        """The future ends once the decision is committed."""
        row = {
            "id": decision.id,
            "at": time.time(),
            "ledger": ledger,
            "outcome": decision.outcome,
            "score": decision.score,
            "cost": decision.usage.cost,
            "audited": audited is not None,
            "review_open": decision.outcome == "abstained" or None,
            "mark_open": (audited is not None and audited.answer is not None) or None,
            "decision": convert(decision, DecisionV2).model_dump_json(),
            "assessment": audited
            and convert(audited, AssessmentV2).model_dump_json(exclude_defaults=True),
            "question": convert(question, QuestionV2).model_dump_json(exclude_defaults=True),
            "reply": digest(reply_id) if reply_id else None,
            "unchecked": decision.guard and decision.guard.unchecked,
            "asked": audited and question.full_fingerprint,
            "part": part,
        }
        stored: Future[None] = Future()
        stored.set_running_or_notify_cancel()
        self._unwritten.put((row, stored))
        self._writer.submit(self._write)
        return stored

    def _write(self) -> None:
        """Decisions that arrived during one commit share the next, and its wait for the disk."""
        batch = [self._unwritten.get() for _ in range(self._unwritten.qsize())]
        if not batch:
            return
        try:
            with self.engine.begin() as connection:
                connection.execute(decisions.insert(), [row for row, _ in batch])
        except Exception as error:
            for _, stored in batch:
                stored.set_exception(error)
        else:
            for _, stored in batch:
                stored.set_result(None)

    def entry(self, id: str) -> Entry | None:
        found = self.rows(decisions.select().filter_by(id=id)) if id.isalnum() else []
        return _entry(found[0]) if found else None

    def latest_with_reply_id(self, reply_id: str, count: int) -> list[Entry]:
        query = decisions.select().filter_by(reply=digest(reply_id))
        return list(map(_entry, self.rows(query.order_by(decisions.c.number.desc()).limit(count))))

    def page(
        self,
        worklist: Worklist,
        *,
        waiting: bool,
        ledgers: Sequence[str],
        past: int | None,
        size: int,
    ) -> list[Entry]:
        """Those waiting come oldest first, and those done newest first."""
        number = decisions.c.number
        query = decisions.select().where(decisions.c[f"{worklist}_open"] == waiting)
        if ledgers:
            query = query.where(decisions.c.ledger.in_(ledgers))
        if past is not None:
            query = query.where(number > past if waiting else number < past)
        query = query.order_by(number if waiting else number.desc()).limit(size)
        return [_entry(row) for row in self.rows(query)]

    def waiting(self, worklist: Worklist) -> dict[str, int]:
        """How many wait for a verdict, by ledger."""
        query = sa.select(decisions.c.ledger, sa.func.count()).group_by(decisions.c.ledger)
        return dict(self.rows(query.where(decisions.c[f"{worklist}_open"] == sa.true())))

    def settle(self, worklist: Worklist, id: str, verdict: Review | Mark, *, replace: bool) -> bool:
        """Give a verdict if there is none or, with `replace`, in place of the reviewer's own."""
        column, is_open = decisions.c[worklist], decisions.c[f"{worklist}_open"]
        unchanged = is_open == sa.true()
        if replace:
            for (text,) in self.rows(sa.select(column).where(decisions.c.id == id)):
                if (
                    text
                    and _VERDICTS[worklist].model_validate_json(text).reviewer == verdict.reviewer
                ):
                    unchanged = column == text
        update = decisions.update().where(decisions.c.id == id, unchanged)
        stored = convert(verdict, _VERDICTS[worklist]).model_dump_json()
        return bool(self._change(update.values({column: stored, is_open: False})))

    def purge(self, before: float) -> int:
        """Delete some decisions older than `before`, few enough to hold up no request."""
        old = sa.select(decisions.c.number).where(decisions.c.at < before).limit(_PURGED_AT_ONCE)
        return self._change(decisions.delete().where(decisions.c.number.in_(old)))


def _entry(row: Any) -> Entry:
    question = read_question(row.question)
    audited = read_assessment(row.assessment) if row.assessment else Assessment()
    kept = [one for one in audited.sentences if one.supported is not False]
    return Entry(
        number=row.number,
        at=datetime.fromtimestamp(row.at, UTC),
        ledger=row.ledger,
        question=question,
        origins=list(question.origins),
        decision=convert(DecisionV2.model_validate_json(row.decision), Decision),
        candidate=audited.answer,
        candidate_citations=list(dict.fromkeys(cited for one in kept for cited in one.citations)),
        review=row.review and convert(ReviewV1.model_validate_json(row.review), Review),
        mark=row.mark and read_mark(row.mark),
    )
