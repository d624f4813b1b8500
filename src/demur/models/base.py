"""The interface that every model implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from demur.models.shape import Shape


@dataclass(frozen=True)
class Request:
    """One call. `prompt` is sent as a single user message."""

    prompt: str
    # Room for the reply itself. An adapter adds room for thinking where a model needs it.
    max_tokens: int
    # Left out of the hash, which every layer takes: a shape can have hundreds of parts.
    shape: Shape = field(default=(), hash=False)
    logprobs: bool = False
    # 0 asks for temperature 0. Above 0, it numbers an independent draw at temperature 1.
    sample: int = 0


@dataclass(frozen=True)
class Token:
    text: str
    logprob: float
    # The likeliest tokens at this place, with their log-probabilities.
    top: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """A usable reply: `text` is never empty, and holds no thinking that the service set apart."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    # US dollars, as billed when the call was made. None when the price is unknown.
    cost: float | None = None
    # The tokens of `text`, when they were asked for and given.
    tokens: tuple[Token, ...] = ()
    thinking: str = ""
    # A part of the request's shape ran past its limit. A service's own cut is `CallFailed`.
    truncated: bool = False
    # The model's name as the service gave it, which is often more exact than the one asked for.
    served_model: str = ""
    # Optional parameters that the service refuses, so that this call went without them.
    dropped: tuple[str, ...] = ()
    # Nothing was sent for this reply: it was stored, or shared with an identical call.
    cached: bool = False


class CallFailed(Exception):
    """This call gave no usable reply. Other calls may; if none can, raise `ModelError`."""


@dataclass(frozen=True)
class Connection:
    """Which model to call, and how. It holds no key, and can be sent to another process."""

    model: str
    base_url: str | None = None
    effort: str | None = None
    dtype: str | None = None
    concurrency: int = 8
    requests_per_minute: float | None = None
    # Seconds for one call, its retries included.
    timeout: float = 300.0
    # US dollars per million input and output tokens, in place of the published price.
    price: tuple[float, float] | None = None


class Model(ABC):
    """A model is created anywhere, then used and closed on one event loop."""

    name: str
    # False where the provider never gives token probabilities. True is a hope: see `Reply.tokens`.
    gives_logprobs: bool = False

    @abstractmethod
    def identity(self) -> dict[str, str]:
        """All that can change a reply besides the request: `model`, and any of `endpoint`,
        `revision`, `dtype` and `effort`. It is stored, so it never holds a key."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Reply, or raise `CallFailed` or `ModelError`."""

    async def aclose(self) -> None:  # noqa: B027 - not every model holds something open
        pass


class Wrapper(Model):
    """Adds one behaviour to another model."""

    def __init__(self, inner: Model) -> None:
        self.inner = inner
        self.name = inner.name
        self.gives_logprobs = inner.gives_logprobs

    def identity(self) -> dict[str, str]:
        return self.inner.identity()

    async def aclose(self) -> None:
        await self.inner.aclose()
