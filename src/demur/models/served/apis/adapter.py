"""What an API's adapter does: write a request, and read what comes back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from demur.core.calls import Token
from demur.models.served.endpoint import Endpoint
from demur.models.served.faults import Fault

Json = dict[str, Any]


@dataclass(frozen=True)
class Bill:
    """`input_tokens` includes the cached ones, and `output_tokens` includes thinking."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # The service's own figure, in US dollars.
    cost: float | None = None
    # What a go-between charged on top of the tokens' price, where it gave no figure for those.
    fee: float = 0.0


@dataclass(frozen=True)
class Draft:
    """A response as it came. It is a reply only if it has no `fault` and some text."""

    text: str
    served_model: str = ""
    tokens: tuple[Token, ...] = ()
    thinking: str = ""
    # The model thought, whether or not the service shows what.
    thought: bool = False
    fault: Fault | None = None


class Adapter(ABC):
    # Where calls go, under the endpoint's address.
    path: str

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if (key := self.endpoint.key) else {}

    @abstractmethod
    def parameters(self, settings: Json, schema: Json | None) -> Json:
        """All of a request but its model and messages. `settings` holds the token cap under its
        name, and the optional parameters in use. With a `schema`, it asks for a reply in JSON."""

    @abstractmethod
    def effort_settings(self, effort: str) -> Json: ...

    @abstractmethod
    def read(self, document: Json) -> Draft:
        """May raise any of `UNREADABLE` on a document that is not this API's."""

    @abstractmethod
    def bill(self, document: Json) -> Bill | None:
        """What any response says that it used. May raise as `read` does."""


UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)


def count(value: Any) -> int:
    return max(0, int(value or 0))


def text_of(value: object) -> str:
    """JSON can carry half of a surrogate pair, which nothing downstream could store."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError("not text")
    return value.encode(errors="replace").decode()
