"""A configured gate: what `ask`, `answer`, `serve` and the Python API all call."""

from dataclasses import dataclass

from demur.errors import ModelError
from demur.method.assessment import Assessment, Stop
from demur.method.configure import Configuration
from demur.method.decision import Decision, Usage
from demur.method.question import Question
from demur.method.release import decide
from demur.models.base import Model, Reply, Request


@dataclass(frozen=True)
class Result:
    decision: Decision
    # With `always_answer` it holds the candidate also where the decision withholds it.
    assessment: Assessment
    exchanges: list[tuple[Request, Reply]]


class Answerer:
    """Used and closed on one event loop."""

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.model: Model = configuration.model
        self.policy = configuration.policy
        self.plan = configuration.plan([configuration.gate()])
        self.tau = self.plan.arms[0].taus[0]

    @property
    def abstention(self) -> str:
        return self.plan.templates["cosq_abstain"].strip()

    async def answer(self, question: Question, *, always_answer: bool = False) -> Result:
        """Raises `ModelError` when the model can serve no further call."""
        (assessment,), transcript = await self.plan.assess(
            question, self.model, always_answer=always_answer
        )
        if self.policy:
            self.policy.check(assessment)
        certified = bool(self.policy and self.policy.covers(question.kind))
        decision = decide(question, assessment, self.tau, transcript.usage, certified=certified)
        return Result(decision, assessment, transcript.exchanges)

    async def answer_alone(self, question: Question, *, always_answer: bool = False) -> Result:
        """For a question that is no part of a batch: a model that cannot serve fails just it."""
        try:
            return await self.answer(question, always_answer=always_answer)
        except ModelError as error:
            failure = Assessment(stop=Stop(outcome="failed", reason=str(error)))
            return Result(
                decide(question, failure, self.tau, Usage(), certified=False), failure, []
            )

    async def aclose(self) -> None:
        await self.model.aclose()
