"""One call to a model, and its reply."""

from dataclasses import dataclass, field

from demur.core.schema import Schema
from demur.core.shape import Shape


@dataclass(frozen=True)
class Request:
    """One call. `prompt` is sent as a single user message."""

    prompt: str
    # Room for the reply itself. An adapter adds room for thinking where a model needs it.
    max_tokens: int
    # Not hashed, because requests are hashed often and a shape can have hundreds of slots.
    shape: Shape = field(default=(), hash=False)
    logprobs: bool = False
    # 0 asks for temperature 0. Above 0, it numbers an independent draw at temperature 1.
    sample: int = 0
    # The same form as `shape`, for a service with structured output.
    schema: Schema | None = field(default=None, hash=False)
    # Added to the prompt for a model that is held to neither, to offer what only `schema` has.
    hint: str = ""

    @property
    def hinted_prompt(self) -> str:
        return f"{self.prompt}\n{self.hint}" if self.hint else self.prompt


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
    # A slot of the shape was cut at its limit. If the service cuts a reply, the call fails instead.
    truncated: bool = False
    # The model's name as the service gave it, which is often more exact than the one asked for.
    served_model: str = ""
    # Optional parameters that the service refuses, so that this call went without them.
    dropped: tuple[str, ...] = ()
    # Nothing was sent for this reply: it was stored, or shared with an identical call.
    cached: bool = False
