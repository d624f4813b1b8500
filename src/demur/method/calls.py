"""Making one question's calls: each is filled in, sent once, read, and accounted for."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from demur.method.assessment import Stop
from demur.method.decision import Usage
from demur.method.prompts import question_fields
from demur.method.question import Question
from demur.method.replies.text import Unreadable
from demur.method.stages import Stage
from demur.models.base import CallFailed, Model, Reply, Request

Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")


class Stopped(Exception):
    """The question ends here, at every threshold."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.reason)
        self.stop = stop


@dataclass(frozen=True)
class Said(Generic[Value]):
    """What a reply was read as, with the reply itself."""

    value: Value
    reply: Reply


class Transcript:
    """One question's calls. Conditions and signals that make the same call share its reply."""

    def __init__(
        self, question: Question, model: Model, templates: Mapping[str, str], *, logprobs: bool
    ) -> None:
        self.question = question
        self.logprobs = logprobs
        self._model = model
        self._templates = templates
        self._fields = question_fields(templates, question)
        self._calls: dict[Request, asyncio.Future[Reply]] = {}

    def fill(self, template: str, **fields: str) -> str:
        return self._templates[template].format(**self._fields, **fields)

    def send(self, request: Request) -> Awaitable[Reply]:
        if request not in self._calls:
            self._calls[request] = asyncio.ensure_future(self._model.complete(request))
        return self._calls[request]

    @property
    def exchanges(self) -> list[tuple[Request, Reply]]:
        return [
            (request, call.result())
            for request, call in self._calls.items()
            if call.done() and not call.cancelled() and call.exception() is None
        ]

    @property
    def usage(self) -> Usage:
        return usage_of((reply for _, reply in self.exchanges), cached_is_free=True)


def usage_of(replies: Iterable[Reply], *, cached_is_free: bool = False) -> Usage:
    replies = list(replies)
    costs = [reply.cost for reply in replies if not (cached_is_free and reply.cached)]
    return Usage(
        calls=len(replies),
        input_tokens=sum(reply.input_tokens for reply in replies),
        output_tokens=sum(reply.output_tokens for reply in replies),
        cost=None if None in costs else sum(cost or 0.0 for cost in costs),
        cached_calls=len(replies) - len(costs),
    )


class Caller:
    """Makes the calls of one assessment."""

    def __init__(self, transcript: Transcript, *, reask: bool) -> None:
        self._transcript = transcript
        self._reask = reask
        self.replies: dict[str, dict[Request, Reply]] = {}
        self.reasked = 0

    async def ask(
        self, stage: Stage[Result], account: str, sample: int = 0, /, **fields: str
    ) -> Said[Result]:
        """Call, and book the call to `account`. Raises `Stopped` without a readable reply."""
        prompt = self._transcript.fill(stage.template, **fields)
        if stage.asks_for_quotes:
            prompt += "\n" + self._transcript.fill("quote")
        try:
            try:
                return await self._read(stage, prompt, account, sample)
            except Unreadable:
                if not self._reask:
                    raise
            self.reasked += 1
            prompt += "\n" + self._transcript.fill("reminder", form=stage.form)
            return await self._read(stage, prompt, account, sample)
        except Unreadable as problem:
            reason = f"the reply to {stage.template} could not be read: {problem}"
            raise Stopped(Stop(outcome="unparseable", reason=reason)) from None
        except CallFailed as problem:
            raise Stopped(Stop(outcome="failed", reason=str(problem))) from None

    async def _read(
        self, stage: Stage[Result], prompt: str, account: str, sample: int
    ) -> Said[Result]:
        logprobs = self._transcript.logprobs and not sample
        request = Request(prompt, stage.max_tokens, stage.shape, logprobs, sample)
        reply = await self._transcript.send(request)
        self.replies.setdefault(account, {})[request] = reply
        if reply.truncated:
            raise Unreadable("it ran on past its limit")
        return Said(stage.read(reply.text), reply)


async def together(calls: Iterable[Awaitable[Result]]) -> list[Result]:
    """Await all, even when one stops: the others are paid for, and a retry will want them."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    problems = [result for result in results if isinstance(result, BaseException)]
    if problems:
        raise min(problems, key=_mildness)
    return [result for result in results if not isinstance(result, BaseException)]


def _mildness(problem: BaseException) -> int:
    if not isinstance(problem, Stopped):
        return 0
    return 1 if problem.stop.outcome == "failed" else 2
