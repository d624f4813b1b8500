"""A passage that knows where it came from."""

from typing import Literal, Self

from demur.errors import InputError

Origin = Literal["document", "tool", "instruction"]
_PLACE = ("source", "page", "url")


class Passage(str):
    """A passage's `text`, with the `source`, `page` and `url` that its citations are to name.

    It is a string, so it serves wherever a plain passage does.

    >>> passage = Passage("Refunds take five days.", source="terms.pdf", page=3)
    >>> passage.text, passage.source, passage.page
    ('Refunds take five days.', 'terms.pdf', 3)
    """

    source: str | None = None
    page: int | None = None
    url: str | None = None

    def __new__(
        cls, text: str, source: str | None = None, page: int | None = None, url: str | None = None
    ) -> Self:
        if not isinstance(text, str) or not all(isinstance(x, str | None) for x in (source, url)):
            raise InputError("a passage, its source and its url must be text")
        if isinstance(page, bool) or not isinstance(page, int | None):
            raise InputError(f"a passage's page is {page!r}; give a whole number")
        passage = super().__new__(cls, text)
        passage.source, passage.page, passage.url = source, page, url
        return passage

    @property
    def text(self) -> str:
        """The text alone, as a plain string. The class has an example."""
        return str(self)


def origin_of(passage: str) -> dict[str, str | int]:
    """Those of `source`, `page` and `url` that it has."""
    found = {name: getattr(passage, name, None) for name in _PLACE}
    return {name: value for name, value in found.items() if value is not None}


class Piece(Passage):
    """A passage from a chat request, which also knows who wrote it."""

    origin: Origin = "document"
    # The number or id by which a reply cites it, where the request gives one.
    label: str | None = None
    # Of a tool's result: the tool's name and arguments, which the model wrote.
    call: str | None = None

    @classmethod
    def of(
        cls,
        passage: str,
        origin: Origin = "document",
        label: str | None = None,
        call: str | None = None,
    ) -> Self:
        piece = cls(passage, *(getattr(passage, name, None) for name in _PLACE))
        piece.origin, piece.label, piece.call = origin, label, call
        return piece


def piece_of(passage: str) -> Piece:
    return passage if isinstance(passage, Piece) else Piece.of(passage)


def authorship(passage: str) -> dict[str, str]:
    """What a `Piece` knows beyond a plain document."""
    origin = getattr(passage, "origin", "document")
    found = {name: getattr(passage, name, None) for name in ("label", "call")}
    found["origin"] = None if origin == "document" else origin
    return {name: value for name, value in found.items() if value is not None}
