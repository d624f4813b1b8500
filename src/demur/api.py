"""The Python interface."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from demur import background
from demur.batch.ordered import in_order
from demur.core.decision import Decision
from demur.core.question import Question, listed
from demur.errors import InputError
from demur.gate.gate_set import GateSet
from demur.gate.policy import Policy
from demur.gate.settings import Settings
from demur.models.own.naming import Named
from demur.steps.signals.own import Candidate

if TYPE_CHECKING:
    from demur.evaluation.from_python import Evaluation

SignalFunction = Callable[[Candidate], Any] | Named
ToCheck = Question | tuple[str | None, str, Sequence[str]] | Mapping[str, Any]
_CHECKED = ("question", "answer", "passages")


class Demur:
    """A gate that lets an answer through only when it has grounds: a model's, or one you give it.

    Args:
        model: `provider:name`; a function from a prompt to text, plain or async; or a pydantic-ai
            model. Wrap a function in `Named` to cache its replies and to certify it. By default
            `$DEMUR_MODEL`, or else a small local model.
        verifier: A model, given in the same ways, that verifies claims and answers in place of
            `model`. To check or cite it may also be a `Scorer`, an entailment model on the Hub or
            in a folder, or "embedded", which is the default unless `model` is a served one.
        base_url: The address of the model's server.
        verifier_base_url: The verifier's, if it is served somewhere else.
        variant: The gate's steps: `cited`, `grounded`, `critical`, `adaptive`, `binary`,
            `one-call`, or a baseline. With `check`, it only checks. The default is `cited` with
            sources, and otherwise the preset's, or `grounded`.
        threshold: Answer from this score up. `tau` is another name for it.
        signal: What to score with: a signal's name, a blend's file, or your own function of a
            `Candidate`.
        signals: More functions of your own, which a blend, a policy or `evaluate` uses.
        policy: A `Policy` or its file. It sets all of the above that it was measured with.
        prompts: A folder of templates to use in place of ours.
        keep: The confidence that a claim needs to be used, or "tau" for the threshold.
        max_needs: The most needs to keep for one question.
        repair: Have the model write a failed answer once more, and check that. It is the default
            with `docs`, `retriever` or the full style, except for the default model.
        trim: Release a checked answer's supported sentences alone, where that is safe.
        docs: A folder of documents to answer from. It is indexed now, and again as it changes.
        retriever: Or your own search: a URL, or a function from the question to passages.
        search: For `docs`: "words", or "hybrid", which also searches by meaning. That is the
            default with the extra `local`.
        top_k: How many passages to find.
        style: "full" for whole sentences, the default after a search, or "short" for the bare fact.
        effort: A reasoning model's effort, such as "low".
        dtype: A local model's number type, such as "float32".
        concurrency: Calls in flight at once.
        cache: The reply cache's file, True for the usual one, or False for none.
        refresh: Ask a service again where the cache has a reply, and add the new one to it.
        requests_per_minute: The most calls to start in a minute.
        timeout: Seconds for one call, with its retries.
        price: US dollars per million input and output tokens.
        budget: Stop before the cost could pass this many dollars.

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
        verifier_base_url: str | None = None,
        variant: str | None = None,
        threshold: float | None = None,
        tau: float | None = None,
        signal: str | Path | SignalFunction | None = None,
        signals: Sequence[SignalFunction] = (),
        policy: str | Path | Policy | None = None,
        prompts: str | Path | None = None,
        keep: float | Literal["tau", "threshold"] | None = None,
        max_needs: int | None = None,
        repair: bool | None = None,
        trim: bool = False,
        docs: str | Path | None = None,
        retriever: str | Callable[..., Any] | Named | None = None,
        search: Literal["words", "hybrid"] | None = None,
        top_k: int | None = None,
        style: Literal["short", "full"] | None = None,
        effort: str | None = None,
        dtype: str | None = None,
        concurrency: int = 8,
        cache: str | Path | bool | None = True,
        refresh: bool = False,
        requests_per_minute: float | None = None,
        timeout: float = 300.0,
        price: tuple[float, float] | None = None,
        budget: float | None = None,
    ) -> None:
        given = dict(locals())
        del given["self"], given["tau"]
        if None not in (threshold, tau) and threshold != tau:
            raise InputError("threshold and tau are one setting; give one")
        given |= {"threshold": tau if threshold is None else threshold, "cache": cache or False}
        self._gates = gates = GateSet(Settings(**given))
        self._closing = weakref.finalize(self, lambda: background.submit_closing(gates.aclose()))
        self._closing.atexit = False

    @classmethod
    def from_policy(cls, policy: str | Path | Policy, **settings: Any) -> Self:
        """The gate that `policy` certifies. It is a `Policy`, or the file of one.

        `settings` are `Demur`'s other arguments. One that would void the policy raises
        `InputError`. A policy cannot store your own objects, so pass them again: `model`,
        `verifier`, `retriever` and `signals`.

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
        group: str | None = None,
    ) -> Decision:
        """Answer `question`, or say why not.

        `options` makes it multiple choice. With `passages`, or with the gate's `docs` or
        `retriever`, the answer must come from those, and has citations; an empty list abstains.
        `group` chooses the threshold under a policy with groups. Returns a `Decision`; a model that
        fails gives one whose outcome is `failed`, not an exception.

        >>> decision = Demur(my_model).ask("Which planet is red?", options=["Venus", "Mars"])
        >>> decision.outcome, decision.label, decision.answer
        ('answered', 'B', 'Mars')
        """
        return background.run(self._one(_question(question, options, passages, group)))

    async def ask_async(
        self,
        question: str | Question,
        *,
        options: Sequence[str] = (),
        passages: Sequence[str] | None = None,
        group: str | None = None,
    ) -> Decision:
        """As `ask`, with the same arguments and result, to be awaited.

        >>> import asyncio
        >>> asyncio.run(Demur(my_model).ask_async("Which planet is red?")).answer
        'Mars'
        """
        return await background.run_async(self._one(_question(question, options, passages, group)))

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

    def check(
        self,
        question: str | None,
        answer: str,
        passages: Sequence[str],
        *,
        group: str | None = None,
    ) -> Decision:
        """Release `answer` unchanged if `passages` support each of its sentences.

        `question` may be None or empty. A passage is a text or a `Passage`. The `Decision` has
        `sentences`, with their scores and citations. Supported is not the same as true or complete.
        `group` is as in `ask`.

        >>> gate = Demur(verifier=my_model)
        >>> terms = ["Refunds take five days."]
        >>> gate.check("How long do refunds take?", "Refunds take five weeks.", terms).outcome
        'abstained'
        """
        return background.run(self._one(_to_check((question, answer, passages), group)))

    async def check_async(
        self,
        question: str | None,
        answer: str,
        passages: Sequence[str],
        *,
        group: str | None = None,
    ) -> Decision:
        """As `check`, with the same arguments and result, to be awaited.

        >>> import asyncio
        >>> gate, terms = Demur(verifier=my_model), ["Refunds take five days."]
        >>> asyncio.run(gate.check_async(None, "Refunds take 5 days.", terms)).answer
        'Refunds take 5 days.'
        """
        return await background.run_async(self._one(_to_check((question, answer, passages), group)))

    def check_many(self, answers: Iterable[ToCheck]) -> list[Decision]:
        """Check `answers` concurrently, and return a `Decision` for each, in order.

        Each is `check`'s three arguments as a tuple or a dict, or a `Question` with an `answer`.
        Raises `ModelError` once no further call can succeed.

        >>> terms = ["Refunds take five days."]
        >>> answers = [(None, "Refunds take 5 days.", terms), (None, "Refunds take 9 days.", terms)]
        >>> [decision.outcome for decision in Demur(verifier=my_model).check_many(answers)]
        ['answered', 'abstained']
        """
        return background.run(self._many(list(map(_to_check, answers))))

    async def check_many_async(self, answers: Iterable[ToCheck]) -> list[Decision]:
        """As `check_many`, with the same argument and result, to be awaited.

        >>> import asyncio
        >>> answer = Question("", passages=["Refunds take five days."], answer="Thank you!")
        >>> asyncio.run(Demur(verifier=my_model).check_many_async([answer]))[0].cause
        'nothing_to_check'
        """
        return await background.run_async(self._many(list(map(_to_check, answers))))

    def evaluate(
        self,
        data: str | Path,
        output: str | Path,
        *,
        compare: Sequence[str] = (),
        limit: int | None = None,
    ) -> "Evaluation":
        """Measure this gate on questions, as `demur eval` does.

        `data` is a file of questions, or a benchmark's name; with the variant `check`, a file of
        answers. The run is written to the folder `output`, and the same call resumes it. Your own
        `signals` are recorded beside the score, and so are the built-in ones that `compare` names.
        `limit` takes a random sample. Answers with no key, and those in the full style, stay
        ungraded until people or a judge grade them. Raises `DemurError` if some questions failed.

        >>> gate = Demur(Named("support-bot-3", my_model))
        >>> evaluation = gate.evaluate("labelled.csv", "run", compare=["agreement"])
        >>> sorted(evaluation.auroc)
        ['agreement', 'stated']
        """
        from demur.evaluation.from_python import evaluate

        return background.run(evaluate(self._open(), str(data), Path(output), compare, limit))

    async def _one(self, question: Question) -> Decision:
        gate = await self._open().gate(question)
        return (await gate.decide_alone(question))[0]

    async def _many(self, questions: list[Question]) -> list[Decision]:
        gates = self._open()

        async def decide(question: Question) -> Decision:
            gate = await gates.gate(question)
            return (await gate.decide(question))[0]

        decisions: list[Decision] = []
        await in_order(questions, decide, gates.settings.concurrency, decisions.append)
        return decisions

    def _open(self) -> GateSet:
        if not self._closing.alive:
            raise InputError("this Demur is closed; make a new one")
        return self._gates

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


def _question(
    given: str | Question,
    options: Sequence[str],
    passages: Sequence[str] | None,
    group: str | None = None,
) -> Question:
    if not isinstance(given, Question):
        # `Question` takes a lone text for one item, where tuple() would split it into letters.
        return Question(given, options, passages, group=group)  # type: ignore[arg-type]
    if options or passages not in (None, ()) or group:
        raise InputError("give options, passages and group inside the Question, not beside it")
    return given


def _questions(given: Iterable[str | Question]) -> list[Question]:
    if isinstance(given, str):
        raise InputError("ask_many takes a list of questions; for one, use ask")
    return [_question(question, (), None) for question in listed(given, "ask_many")]


def _to_check(given: ToCheck, group: str | None = None) -> Question:
    if isinstance(given, Mapping) and (set(given) | {"question"}) - {"group"} == set(_CHECKED):
        group = given.get("group")
        given = (given.get("question"), given["answer"], given["passages"])
    if isinstance(given, tuple | list) and len(given) == len(_CHECKED):
        question, answer, passages = given
        if not isinstance(passages, str | list | tuple):
            raise InputError("passages takes a list of texts")
        given = Question(question or "", passages=passages, answer=answer or "", group=group)  # type: ignore[arg-type]
    if not isinstance(given, Question) or given.answer is None:
        raise InputError("give each answer to check as (question, answer, passages)")
    return given
