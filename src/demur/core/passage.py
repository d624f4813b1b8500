"""A passage that knows where it came from."""

from typing import Self

from demur.errors import InputError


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
    found = {name: getattr(passage, name, None) for name in ("source", "page", "url")}
    return {name: value for name, value in found.items() if value is not None}
