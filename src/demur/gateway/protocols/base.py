"""What the guard needs to know of a request and of a reply, in either protocol."""

from dataclasses import dataclass
from typing import Protocol

from demur.conversation.turns import Conversation, Json
from demur.gateway.protocols.events import Event


@dataclass(frozen=True)
class Draft:
    """A reply that has not been checked yet."""

    id: str | None
    served_model: str
    text: str
    # The name and the arguments of each call to a tool.
    calls: list[tuple[str, str]]
    is_refusal: bool
    # Speech or pictures.
    has_media: bool


class ReportedError(Exception):
    """The upstream began with status 200, and then gave an error."""

    def __init__(self, error: object) -> None:
        super().__init__("the upstream reported an error")
        self.error = error


class Api(Protocol):
    """The modules `chat` and `responses`."""

    PATH: str

    def conversation(self, body: Json) -> Conversation:
        """It skips what is malformed, which is for the upstream to refuse."""

    def assemble(self, events: list[Event]) -> Json:
        """The reply that a stream adds up to."""

    def draft(self, reply: Json) -> Draft: ...

    def without_unchecked(self, reply: Json) -> Json:
        """Without the model's reasoning, unless the service needs it back with a tool result."""

    def holds_unchecked(self, events: list[Event]) -> bool:
        """Whether the stream has prose that is no part of the draft."""

    def saying(self, text: str, reply: Json, *, as_refusal: bool = False) -> Json:
        """A reply with the id and the usage of `reply`, and nothing that its model wrote."""

    def only_calls(self, reply: Json) -> Json:
        """The reply without the text beside its tool calls."""

    def as_events(self, reply: Json, body: Json) -> list[Event]: ...

    def with_decision(self, events: list[Event], decision: Json) -> list[Event]: ...

    def error_event(self, body: Json) -> Event:
        """`body` is what the error's response would have held."""


def picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if name in source}
