"""The form of a reply, for models that can be held to one. Others rely on the prompt alone."""

from dataclasses import dataclass

# A model that imitates the prompt's examples goes on to ask itself another question.
NEXT_EXAMPLE = "\nQuestion:"


@dataclass(frozen=True)
class Fixed:
    """Text that is written for the model."""

    text: str


@dataclass(frozen=True)
class Cue(Fixed):
    """An opening that leads the model into its reply, and need not be returned with it."""


@dataclass(frozen=True)
class OneOf:
    """Exactly one of `choices`. One may be the start of another, as 10 is of 100."""

    choices: tuple[str, ...]


@dataclass(frozen=True)
class Free:
    """Text of the model's own, never empty, up to the first of `until` or the reply's end."""

    max_tokens: int
    until: tuple[str, ...] = ("\n",)
    # Where a cut does no harm, the reply goes on after `max_tokens`. Elsewhere it is truncated.
    may_cut: bool = False
    # For an answer, which must not be cut at a line break. It runs to the reply's end, the next
    # slot's text or `NEXT_EXAMPLE`, whatever `until` is.
    whole: bool = False


@dataclass(frozen=True)
class MayEnd:
    """The reply ends here, with `closing`, unless the model starts on the next slot, a `Fixed`."""

    closing: tuple[Fixed | OneOf | Free, ...] = ()


Slot = Fixed | OneOf | Free | MayEnd
Shape = tuple[Slot, ...]


def ends_of(slot: Free, following: Shape) -> tuple[str, ...]:
    """The texts that end `slot`, given the slots after it."""
    if not slot.whole:
        return slot.until
    return (following[0].text,) if following and isinstance(following[0], Fixed) else ()
