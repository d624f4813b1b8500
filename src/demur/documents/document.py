"""A file's text, as every reader gives it."""

from dataclasses import dataclass

LOCKED = "it is locked with a password; save a copy without one"


@dataclass(frozen=True)
class Page:
    # Markdown: headings start with "#", and each row of a table is a line between bars.
    text: str
    # From 1, or None in a format that has no pages.
    number: int | None = None


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]
    # Where the file states one apart from its text.
    title: str | None = None
    # What could not be read of it, such as pages that are scans.
    gap: str | None = None


class UnreadableDocument(Exception):
    """Its message gives the cause and the remedy, and follows the file's name in a warning."""
