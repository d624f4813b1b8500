"""The routes behind the review page. All need the review key."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from demur.core.decision import Decision
from demur.gateway.export import Export
from demur.gateway.ledger_names import ledger_called, ledgers_called
from demur.gateway.overview import Overview, overview
from demur.gateway.refusals import Refusal
from demur.gateway.routes.native import DecisionRequest, find_entry
from demur.gateway.service import DecisionService
from demur.gateway.storage.records import Entry, GuardMode, Mark, Review, Worklist

PAGE_SIZE = 30
Answer = Annotated[str, Field(min_length=1, max_length=100_000)]
Since = Annotated[datetime | None, Query(description="A date or a time; UTC unless it says.")]


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    reviewer: str = Field(min_length=1, max_length=80, pattern=r"^\P{Cc}*$")
    replace: bool = Field(False, description="Change a verdict that this reviewer gave before.")


class Reviewing(Signed):
    answer: Answer | None = Field(description="Null dismisses the question.")


class Marking(Signed):
    correct: bool | None = Field(description="Null if nobody can judge it.")
    answer: Answer | None = Field(None, description="With a wrong mark: the right answer.")


class Paging(BaseModel):
    done: bool = Field(False, description="List those with a verdict, newest first.")
    gate: str | None = None
    past: int | None = Field(None, ge=0, lt=2**63, description="The last `number` seen.")


class Page(BaseModel):
    entries: list[Entry]
    more: bool


class GateState(BaseModel):
    id: str
    name: str
    served: bool = Field(description="False for earlier settings, or another replica's.")
    queued: int
    unmarked: int


class State(BaseModel):
    models: list[str]
    audit_share: float
    guard: GuardMode | None
    gates: list[GateState]


def review_routes(service: DecisionService) -> APIRouter:
    router = APIRouter(prefix="/review/api", tags=["Review"])
    store = service.store

    def page(worklist: Worklist, paging: Paging) -> Page:
        chosen = ledgers_called(paging.gate, service.gates, store) if paging.gate else []
        ids = [ledger.id for ledger in chosen]
        entries = store.page(
            worklist, waiting=not paging.done, ledgers=ids, past=paging.past, size=PAGE_SIZE + 1
        )
        return Page(entries=entries[:PAGE_SIZE], more=len(entries) > PAGE_SIZE)

    def settle(worklist: Worklist, id: str, verdict: Review | Mark, replace: bool) -> Entry:
        settled = id.isalnum() and store.settle(worklist, id, verdict, replace=replace)
        entry = find_entry(store, id)
        if settled:
            return entry
        if earlier := getattr(entry, worklist):
            message = f"{earlier.reviewer} has already dealt with this one"
            raise Refusal(409, "already_settled", message, beside={"entry": entry})
        raise Refusal(404, "not_found", f"this decision does not wait for a {worklist}")

    @router.get("/state")
    def get_state() -> State:
        """The gates, and how much waits at each."""
        queued, unmarked = store.waiting("review"), store.waiting("mark")
        served = service.gates.ledgers
        ledgers = served | {id: one for id, one in store.ledgers().items() if id not in served}
        gates = [
            GateState(
                id=id,
                name=ledger.name,
                served=id in served,
                queued=queued.get(id, 0),
                unmarked=unmarked.get(id, 0),
            )
            for id, ledger in ledgers.items()
        ]
        return State(
            models=list(service.gates.by_name),
            audit_share=service.options.audit_share,
            guard=service.gates.first.ledger.guard,
            gates=gates,
        )

    @router.post("/ask")
    async def ask(asked: DecisionRequest, request: Request) -> Decision:
        """As `POST /v1/decisions`, with the review key."""
        return await asked.decided(service, request)

    @router.get("/queue")
    def list_queue(paging: Annotated[Paging, Query()]) -> Page:
        """Abstentions, oldest first."""
        return page("review", paging)

    @router.post("/queue/{id}")
    def review(id: str, given: Reviewing) -> Entry:
        """Answer or dismiss an abstention. 409 if somebody has."""
        verdict = Review(
            reviewer=given.reviewer,
            at=datetime.now(UTC),
            answer=given.answer,
            status="dismissed" if given.answer is None else "answered",
        )
        return settle("review", id, verdict, given.replace)

    @router.get("/audit")
    def list_audit(paging: Annotated[Paging, Query()]) -> Page:
        """The audit sample's candidates, oldest first."""
        return page("mark", paging)

    @router.post("/audit/{id}")
    def mark(id: str, given: Marking, afterwards: BackgroundTasks) -> Entry:
        """Mark a candidate right or wrong. 409 if somebody has."""
        if given.correct is not False and given.answer:
            message = "only a wrong mark carries the right answer; leave it out"
            raise Refusal(400, "invalid_value", message, param="answer")
        verdict = Mark(
            reviewer=given.reviewer,
            at=datetime.now(UTC),
            answer=given.answer,
            correct=bool(given.correct),
            unjudged=given.correct is None,
        )
        afterwards.add_task(service.watch.catch_up)
        return settle("mark", id, verdict, given.replace)

    @router.get("/gates/{gate}")
    def get_overview(gate: str) -> Overview:
        """The verdict, coverage, audited risk and warnings of a gate, by its name or id."""
        ledger = ledger_called(gate, service.gates, store)
        return overview(store, ledger, *service.watch.look(ledger))

    @router.get("/gates/{gate}/export", response_class=Response)
    def export(gate: str, since: Since = None) -> Response:
        """A zip of the audit sample, as a run folder."""
        ledger, guard = ledger_called(gate, service.gates, store), service.options.guard
        since = since and since.replace(tzinfo=since.tzinfo or UTC)
        began = service.watch.look(ledger)[0].break_began
        run = Export(ledger, since, began, guard.masked if guard else str)
        headers = {"content-disposition": f'attachment; filename="{run.name}.zip"'}
        return Response(run.zipped(store), headers=headers, media_type="application/zip")

    return router
