"""A gate that is ready to use: what `ask`, `answer`, `serve` and the Python interface all call."""

from pathlib import Path

from demur.core.assessment import Assessment, Stop
from demur.core.decision import Decision, Usage
from demur.core.plan import Plan
from demur.core.question import Question
from demur.errors import InputError, ModelError
from demur.gate.connect import OpenModels, open_models
from demur.gate.policy import Policy
from demur.gate.release import release
from demur.gate.resolve import own_signals_in, resolve
from demur.gate.run import assess
from demur.gate.settings import Settings
from demur.models.wrappers.budget import Budget
from demur.steps.context import Calls, Context, replies_to, usage_of
from demur.steps.templates import with_own

_SCORED_OTHERWISE = "not certified, because the score was computed in another way than the policy's"


class Gate:
    """A spec, its open models and a threshold. It is used and closed on one event loop."""

    def __init__(
        self, settings: Settings, budget: Budget | None = None, opened: OpenModels | None = None
    ) -> None:
        """Gates that are given the same `opened` share one model for each connection."""
        self.settings = settings
        policy = settings.policy
        self.policy = Policy.load(policy) if isinstance(policy, str | Path) else policy
        self.budget = budget or Budget(settings.budget)
        self.own_signals = own_signals_in(settings)
        bound = self.policy.gate if self.policy else None
        self.connections, self.models = open_models(settings, bound, self.budget, opened)
        self.spec, self.threshold = resolve(
            settings, self.policy, self.connections, self.models, self.own_signals
        )

    @property
    def plan(self) -> Plan:
        return Plan.of(self.spec, self.threshold)

    @property
    def abstention(self) -> str:
        return with_own(self.spec.templates)["cosq_abstain"].strip()

    async def decide(
        self, question: Question, *, always_answer: bool = False, calls: Calls | None = None
    ) -> tuple[Decision, Assessment]:
        """With `always_answer`, the assessment holds the candidate even if the decision withholds
        it. Calls are added to `calls`. Raises `ModelError` when a model can serve no more."""
        self.require_suitable(question)
        calls = {} if calls is None else calls
        context = Context(question, self.spec, self.models, self.threshold, self.own_signals, calls)
        assessment = await assess(context, always_answer=always_answer)
        if self.policy:
            self.policy.check(assessment)
            if not self.policy.scored_alike(assessment):
                assessment.notes.append(_SCORED_OTHERWISE)
        certified = self.certifies(question, assessment)
        usage = usage_of(replies_to(calls).values(), cached_is_free=True)
        return release(question, assessment, self.threshold, usage, certified=certified), assessment

    def require_suitable(self, question: Question) -> None:
        if self.spec.checks and question.answer is None:
            raise InputError("this gate checks answers, and writes none; give it one to check")
        if question.answer is not None and not self.spec.checks:
            raise InputError("this gate answers questions; an answer needs one that checks")

    def certifies(self, question: Question, assessment: Assessment) -> bool:
        policy = self.policy
        return bool(policy and policy.covers(question.kind) and policy.scored_alike(assessment))

    async def decide_alone(
        self, question: Question, *, always_answer: bool = False, calls: Calls | None = None
    ) -> tuple[Decision, Assessment]:
        """Outside a batch, a model that can serve no more fails just this question."""
        try:
            return await self.decide(question, always_answer=always_answer, calls=calls)
        except ModelError as error:
            failure = Assessment(stop=Stop(outcome="failed", reason=str(error)))
            return release(question, failure, self.threshold, Usage(), certified=False), failure

    async def aclose(self) -> None:
        for model in self.models.values():
            await model.aclose()
