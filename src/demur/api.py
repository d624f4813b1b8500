"""The Python interface."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from demur import background
from demur.batch.ordered import in_order
from demur.core.decision import Decision
from demur.core.question import Question
from demur.errors import InputError
from demur.gate.gate import Gate
from demur.gate.policy import Policy
from demur.gate.release import noting_empty_passages
from demur.gate.settings import Settings
from demur.models.own.naming import Named
from demur.steps.signals.own import Candidate

if TYPE_CHECKING:
    from demur.evaluation.from_python import Evaluation

SignalFunction = Callable[[Candidate], Any] | Named


class Demur:
    """A model behind a gate, which answers a question only when it has grounds to.

    Args:
        model: `provider:name`; a function from a prompt to text, plain or async; or a pydantic-ai
            model. Wrap a function in `Named` to cache its replies and to certify it. By default
            `$DEMUR_MODEL`, or else a small local model.
        verifier: A model, given in the same ways, that judges claims and answers in place of
            `model`.
        base_url: The address of the model's server.
        variant: The gate's steps: `grounded` (the default), `critical`, `adaptive`, `binary`,
            `one-call`, or a baseline.
        threshold: Answer from this score up. `tau` is another name for it.
        signal: What to score with: a signal's name, a blend's file, or your own function of a
            `Candidate`.
        signals: More functions of your own, which a blend, a policy or `evaluate` uses.
        policy: A `Policy` or its file. It sets all of the above that it was measured with.
        prompts: A folder of templates to use in place of ours.
        keep: The confidence that a claim needs to be used, or "tau" for the threshold.
        max_needs: The most needs to keep for one question.
        effort: A reasoning model's effort, such as "low".
        dtype: A local model's number type, such as "float32".
        concurrency: Calls in flight at once.
        cache: The reply cache's file, True for the usual one, or False for none.
        requests_per_minute: The most calls to start in a minute.
        timeout: Seconds for one call, with its retries.
        price: US dollars per million input and output tokens.
        budget: Stop once this many dollars are spent.

    Wrong arguments raise `InputError`. One object may be shared by threads and event loops.

    >>> with Demur(my_model, threshold=0.9) as gate:
    ...     gate.ask("Which planet is red?").answer
    'Mars'
    """

    def __init__(
        self,
        model: object = None,
        *,
        verifier: object = None,
        base_url: str | None = None,
        variant: str | None = None,
        threshold: float | None = None,
        tau: float | None = None,
        signal: str | Path | SignalFunction | None = None,
        signals: Sequence[SignalFunction] = (),
        policy: str | Path | Policy | None = None,
        prompts: str | Path | None = None,
        keep: float | Literal["tau", "threshold"] | None = None,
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
        settings = Settings(
            model=model,
            verifier=verifier,
            base_url=base_url,
            variant=variant,
            threshold=threshold,
            tau=tau,
            signal=signal,
            signals=signals,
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
        self._gate = gate = Gate(settings)
        self._closing = weakref.finalize(self, lambda: background.submit(gate.aclose()))
        self._closing.atexit = False

    @classmethod
    def from_policy(cls, policy: str | Path | Policy, **settings: Any) -> Self:
        """The gate that `policy` certifies. It is a `Policy`, or the file of one.

        `settings` are `Demur`'s other arguments. One that would void the policy raises
        `InputError`. A policy cannot store your own objects, so pass them again: `model`,
        `verifier` and `signals`.

        >>> model = Named("support-bot-3", my_model)
        >>> policy = calibrate(Demur(model).evaluate("labelled.csv", "run").run, max_risk=0.2)
        >>> Demur.from_policy(policy, model=model).ask("Which planet is red?").certified
        True
        """
        return cls(policy=policy, **settings)

    def ask(
        self,
        question: str | Question,
        *,
        options: Sequence[str] = (),
        passages: Sequence[str] | None = None,
    ) -> Decision:
        """Answer `question`, or say why not.

        `options` makes it multiple choice. With `passages`, the answer must come from them. Returns
        a `Decision`; a model that fails gives one whose outcome is `failed`, not an exception.

        >>> decision = Demur(my_model).ask("Which planet is red?", options=["Venus", "Mars"])
        >>> decision.outcome, decision.label, decision.answer
        ('answered', 'B', 'Mars')
        """
        return background.run(
            self._one(_question(question, options, passages or ()), passages == [])
        )

    async def ask_async(
        self,
        question: str | Question,
        *,
        options: Sequence[str] = (),
        passages: Sequence[str] | None = None,
    ) -> Decision:
        """As `ask`, with the same arguments and result, to be awaited.

        >>> import asyncio
        >>> asyncio.run(Demur(my_model).ask_async("Which planet is red?")).answer
        'Mars'
        """
        return await background.run_async(
            self._one(_question(question, options, passages or ()), passages == [])
        )

    def ask_many(self, questions: Iterable[str | Question]) -> list[Decision]:
        """Answer `questions` concurrently, and return a `Decision` for each, in order.

        Raises `ModelError` once no further call can succeed.

        >>> decisions = Demur(my_model).ask_many(["Which planet is red?", "Which looks rusty?"])
        >>> [decision.answer for decision in decisions]
        ['Mars', 'Mars']
        """
        return background.run(self._many(_questions(questions)))

    async def ask_many_async(self, questions: Iterable[str | Question]) -> list[Decision]:
        """As `ask_many`, with the same argument and result, to be awaited.

        >>> import asyncio
        >>> asyncio.run(Demur(my_model).ask_many_async(["Which planet is red?"]))[0].answer
        'Mars'
        """
        return await background.run_async(self._many(_questions(questions)))

    def evaluate(
        self,
        data: str | Path,
        output: str | Path,
        *,
        compare: Sequence[str] = (),
        limit: int | None = None,
    ) -> "Evaluation":
        """Measure this gate on labelled questions, as `demur eval` does.

        `data` is a file of questions with their right answers, or a benchmark's name. The run is
        written to the folder `output`, and the same call resumes it. Your own `signals` are
        recorded beside the score, and so are the built-in ones that `compare` names. `limit` takes
        a random sample. Raises `DemurError` if some questions failed.

        >>> gate = Demur(Named("support-bot-3", my_model))
        >>> evaluation = gate.evaluate("labelled.csv", "run", compare=["agreement"])
        >>> sorted(evaluation.auroc)
        ['agreement', 'stated']
        """
        from demur.evaluation.from_python import evaluate

        return background.run(evaluate(self._open(), str(data), Path(output), compare, limit))

    async def _one(self, question: Question, empty_passages: bool) -> Decision:
        decision, _ = await self._open().decide_alone(question)
        from_memory = empty_passages and not question.kind.passages
        return noting_empty_passages(decision) if from_memory else decision

    async def _many(self, questions: list[Question]) -> list[Decision]:
        results = in_order(questions, self._open().decide, self._gate.settings.concurrency)
        return [decision async for decision, _ in results]

    def _open(self) -> Gate:
        if not self._closing.alive:
            raise InputError("this Demur is closed; make a new one")
        return self._gate

    def close(self) -> None:
        """Free the model and its connections now, and not when this object is collected.

        >>> gate = Demur(my_model)
        >>> gate.close()
        """
        if closing := self._closing():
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
