"""demur's own routes: a question to answer, an answer to check, and a decision by its id."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from demur.conversation.turns import MAX_PASSAGES, check_count
from demur.core.decision import Decision
from demur.core.passage import Passage
from demur.core.question import Question
from demur.gateway.gates import DEFAULT
from demur.gateway.refusals import Refusal
from demur.gateway.routes.groups import group_in
from demur.gateway.service import DecisionService
from demur.gateway.storage.matching import end_user_in
from demur.gateway.storage.records import Review


class CitedPassage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    source: str | None = None
    page: int | None = None
    url: str | None = None


def as_passages(given: list[str | CitedPassage]) -> tuple[str, ...]:
    check_count(given, MAX_PASSAGES, "passages")
    return tuple(one if isinstance(one, str) else Passage(**dict(one)) for one in given)


class _Asked(BaseModel):
    # A misspelt `passages` must not be answered from memory.
    model_config = ConfigDict(extra="forbid")

    model: str = Field(DEFAULT, description="`demur`, or a policy's name.")
    group: str | int | None = Field(None, description="Under a policy with groups.")
    user: str | None = Field(None, description="Whom it is for. One user's repeats share an item.")


class DecisionRequest(_Asked):
    question: str
    options: list[str] = Field([], description="To choose from.", fail_fast=True)
    passages: list[str | CitedPassage] = Field([], description="To answer from.", fail_fast=True)

    async def decided(self, service: DecisionService, request: Request) -> Decision:
        passages, group = as_passages(self.passages), group_in(self.group, request.headers)
        empty = "passages" in self.model_fields_set and not self.passages
        question = Question(
            self.question, tuple(self.options), passages, needs_passages=empty, group=group
        )
        return await service.decide(request, self.model, question, end_user_in(dict(self)))


class CheckRequest(_Asked):
    question: str | None = Field(None, description="What the answer replies to, if anything.")
    answer: str
    passages: list[str | CitedPassage] = Field(description="To check it against.", fail_fast=True)


class ReviewedDecision(Decision):
    review: Review | None = Field(description="Null until a reviewer answers or dismisses it.")


def native_routes(service: DecisionService) -> APIRouter:
    router = APIRouter(tags=["Decisions"])

    @router.post("/v1/decisions")
    async def decide(asked: DecisionRequest, request: Request) -> Decision:
        """Answer a question or abstain."""
        return await asked.decided(service, request)

    @router.post("/v1/checks")
    async def check(asked: CheckRequest, request: Request) -> Decision:
        """Check an answer against its passages, sentence by sentence."""
        passages, group = as_passages(asked.passages), group_in(asked.group, request.headers)
        question = Question(asked.question or "", (), passages, answer=asked.answer, group=group)
        return await service.decide(request, asked.model, question, end_user_in(dict(asked)))

    @router.get("/v1/decisions/{id}")
    def get_decision(id: str) -> ReviewedDecision:
        """A stored decision, by its id or its reply's, with any answer from a reviewer."""
        if not (found := service.store.entries(id)):
            message = "no decision has this id; it may have been purged, or still be in its check"
            raise Refusal(404, "not_found", message)
        if len(found) > 1:
            message = (
                "the upstream gave several replies this id; use the header x-demur-decision-id"
            )
            raise Refusal(409, "ambiguous_id", message)
        return ReviewedDecision(**dict(found[0].decision), review=found[0].review)

    return router
