"""Calls to the models that do not chat: verifiers of pairs, the ranker, the reader and searches."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from demur.core.calls import Reply, Request
from demur.core.collection import Collection
from demur.core.passage import Passage

Value = TypeVar("Value")


class Chances(NamedTuple):
    entailment: float
    # None from a model that has no such label.
    contradiction: float | None


class Span(NamedTuple):
    """An answer's place in a text. The log-odds are against the text's having no answer."""

    odds: float
    start: int
    end: int


class Found(NamedTuple):
    """The passages, best first. Only a folder's search gives the rest."""

    passages: list[Passage]
    scores: list[float]
    collection: Collection | None = None


class TypedCall(Generic[Value]):
    """Its model returns a `Result[Value]`."""


@dataclass(frozen=True)
class Verify(TypedCall[list[Chances]]):
    """For each (evidence, claim), how likely the evidence is to support the claim."""

    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Rank(TypedCall[list[float]]):
    """For each (question, text), the log-odds that the text bears on the question."""

    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Read(TypedCall[list[Span]]):
    """The text's likeliest answers to the question, best first."""

    question: str
    text: str


@dataclass(frozen=True)
class Search(TypedCall[Found]):
    question: str
    # The earlier turns, each as (role, text).
    history: tuple[tuple[str, str], ...]
    limit: int

    def to_json(self) -> dict[str, Any]:
        """As the user's own retriever is sent it."""
        history = [{"role": role, "content": text} for role, text in self.history]
        return {"question": self.question, "history": history, "limit": self.limit}


@dataclass(frozen=True)
class Result(Generic[Value]):
    value: Value
    input_tokens: int = 0
    # Nothing was computed for it: it was stored, or shared with an identical call.
    cached: bool = False
    # It is counted together with replies.
    output_tokens: ClassVar[int] = 0
    cost: ClassVar[float] = 0.0


Call = Request | TypedCall[Any]
Returned = Reply | Result[Any]
