"""The list of sources that ends a chat reply. Many clients render it as Markdown."""

import re
from urllib.parse import quote

from demur.core.decision import Citation, Decision
from demur.core.places import place_of

_HEADING = "\n\nSources:\n"
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


def source_list(decision: Decision) -> str:
    """Empty unless the answer cites what a search found."""
    sentences = decision.sentences or [] if decision.passages else []
    lines = dict.fromkeys(_line(one) for sentence in sentences for one in sentence.citations)
    return _HEADING + "\n".join(lines) if lines else ""


def without_source_list(reply: str) -> str:
    """In an earlier turn, the files' names would draw the next search back to those files."""
    answer, heading, listed = reply.replace("\r\n", "\n").rpartition(_HEADING)
    is_ours = all(line.startswith(("- `", "- <")) for line in listed.strip().split("\n"))
    return answer if heading and is_ours else reply


def _line(citation: Citation) -> str:
    place, url = place_of(citation), " ".join((citation.url or "").split())
    if url and not citation.source:
        return f"- {_address(url)} {_literal(place.removeprefix(url).lstrip(', '))}".rstrip()
    return f"- {_literal(place)} {_address(url)}".rstrip()


def _address(url: str) -> str:
    if not _WEB_ADDRESS.match(url):
        return _literal(url)
    return f"<{quote(url, safe='%/:?#@!$&()*+,;=')}>"


def _literal(text: str) -> str:
    """A code span. Backslashes would not do: clients link "refunds.md" as if it were a host."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return text and f"{fence}{padding}{text}{padding}{fence}"
