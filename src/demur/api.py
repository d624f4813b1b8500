"""The Python interface."""

import asyncio
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from demur import background
from demur.batch.ordered import in_order
from demur.errors import InputError
from demur.method.answerer import Answerer
from demur.method.configure import Configuration
from demur.method.decision import Decision
from demur.method.flags import Flags
from demur.method.policy import Policy
from demur.method.question import Question


class Demur:
    """A model behind a gate. Each argument means what the flag of the same name does.

    Wrong settings and questions raise `InputError`. One object may be shared by threads and loops.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        variant: str | None = None,
        tau: float | None = None,
        signal: str | Path | None = None,
        policy: str | Path | Policy | None = None,
        prompts: str | Path | None = None,
        keep: float | Literal["tau"] | None = None,
        max_needs: int | None = None,
        effort: str | None = None,
        dtype: str | None = None,
        concurrency: int = 8,
        cache: str | Path | bool | None = True,
        requests_per_minute: float | None = None,
        timeout: float = 300.0,
        price: tuple[float, float] | None = None,
        budget: float | None = None,
    ) -> None:
        flags = Flags(
            model=model,
            base_url=base_url,
            variant=variant,
            tau=tau,
            signal=signal,
            policy=policy,
            prompts=prompts,
            keep=keep,
            max_needs=max_needs,
            effort=effort,
            dtype=dtype,
            concurrency=concurrency,
            cache=cache or False,
            requests_per_minute=requests_per_minute,
            timeout=timeout,
            price=price,
            budget=budget,
        )
        self._answerer = answerer = Answerer(Configuration(flags))
        self._concurrency = concurrency
        self._release = weakref.finalize(self, lambda: background.submit(answerer.aclose()))
        self._release.atexit = False

    @classmethod
    def from_policy(cls, policy: str | Path | Policy, **settings: Any) -> Self:
        """The gate that a policy certifies. A setting that would void it raises `InputError`."""
        return cls(policy=policy, **settings)

    def ask(
        self,
        question: str | Question,
        *,
        options: Sequence[str] = (),
        passages: Sequence[str] = (),
    ) -> Decision:
        """A service that fails gives a decision whose outcome is `failed`, not an exception."""
        return background.run(self._one(_question(question, options, passages)))

    async def ask_async(
        self,
        question: str | Question,
        *,
        options: Sequence[str] = (),
        passages: Sequence[str] = (),
    ) -> Decision:
        work = self._one(_question(question, options, passages))
        return await asyncio.wrap_future(background.submit(work))

    def ask_many(self, questions: Iterable[str | Question]) -> list[Decision]:
        """Concurrently, and in order. Raises `ModelError` once no further call can succeed."""
        return background.run(self._many(_questions(questions)))

    async def ask_many_async(self, questions: Iterable[str | Question]) -> list[Decision]:
        return await asyncio.wrap_future(background.submit(self._many(_questions(questions))))

    async def _one(self, question: Question) -> Decision:
        return (await self._open().answer_alone(question)).decision

    async def _many(self, questions: list[Question]) -> list[Decision]:
        results = in_order(questions, self._open().answer, self._concurrency)
        return [result.decision async for result in results]

    def _open(self) -> Answerer:
        if not self._release.alive:
            raise InputError("this Demur is closed; make a new one")
        return self._answerer

    def close(self) -> None:
        """Free the model and its connections now, and not when this object is collected."""
        if closing := self._release():
            closing.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _question(given: str | Question, options: Sequence[str], passages: Sequence[str]) -> Question:
    if not isinstance(given, Question):
        # `Question` takes a lone text for one item, where tuple() would split it into letters.
        return Question(given, options, passages)  # type: ignore[arg-type]
    if options or passages:
        raise InputError("give options and passages inside the Question, not beside it")
    return given


def _questions(given: Iterable[str | Question]) -> list[Question]:
    if isinstance(given, str):
        raise InputError("ask_many takes a list of questions; for one, use ask")
    return [_question(question, (), ()) for question in given]
