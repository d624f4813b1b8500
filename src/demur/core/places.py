"""Naming where a citation or a found passage is, in the same words everywhere."""

from demur.core.decision import Citation, FoundPassage

_OPENING = 100


def place_of(found: Citation | FoundPassage, place: int = 0) -> str:
    """`place` is that of a found passage in its list."""
    section = None
    if isinstance(found, Citation):
        place, section = found.passage, found.section
    parts = [
        found.source or found.url or f"passage {place + 1}",
        None if found.page is None else f"page {found.page}",
        section and f"under “{section}”",
    ]
    return " ".join(", ".join(filter(None, parts)).split())


def opening_of(passage: FoundPassage) -> str:
    """Its first words after its headings, on one line."""
    lines = passage.text.splitlines()
    text = " ".join(" ".join([line for line in lines if not line.startswith("#")] or lines).split())
    return text if len(text) <= _OPENING else f"{text[:_OPENING].rsplit(' ', 1)[0]} …"
