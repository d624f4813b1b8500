"""What a signal is, and what it may look at."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from demur.method.calls import Caller, Said
from demur.method.decision import Claim
from demur.method.question import Question
from demur.models.base import Reply


@dataclass
class Evidence:
    question: Question
    caller: Caller
    needs: Reply | None = None
    claims: list[Said[Claim]] = field(default_factory=list)
    # The candidate: a label in multiple choice, and otherwise the answer's text.
    candidate: Said[str] | None = None

    @property
    def answer(self) -> Said[str]:
        assert self.candidate is not None, "only a signal with needs_answer may ask"
        return self.candidate

    @property
    def answer_text(self) -> str:
        """The candidate in words, also in multiple choice."""
        if self.question.options:
            return self.question.options[self.question.labels.index(self.answer.value)]
        return self.answer.value


@dataclass(frozen=True)
class Signal:
    name: str
    # From 0 to 1; higher means likelier right. Calls are booked to the signal's name.
    measure: Callable[[Evidence], Awaitable[float]]
    # Its name in a reason, and the clause that explains a low value.
    title: str
    doubt: str
    needs_claims: bool = False
    needs_answer: bool = False
    needs_tokens: bool = False
    # Finer with token probabilities, but works without.
    likes_tokens: bool = False
