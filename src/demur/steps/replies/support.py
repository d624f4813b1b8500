"""Reading a chat model's verdicts on an answer."""

import re
from collections.abc import Set
from typing import NamedTuple

from demur.steps.replies.given import Given
from demur.steps.replies.text import Unreadable, as_json, undecorated, visible

VERDICTS = ("supported", "no_claim", "declines", "contradicted", "not_in_sources", "wrong_citation")
_LINE = re.compile(
    rf"(\d{{1,4}})[.:]? +({'|'.join(VERDICTS)}),? +(100|\d\d?)%?"
    r"((?:[ ,]++(?:[A-Z]\d{0,5}|-))*+) *+(?::(.*))?"
)
_LONGEST_REASON = 300


class Line(NamedTuple):
    verdict: str
    score: float
    sources: frozenset[str]
    reason: str


def read_support(reply: str, given: Given, *, sentences: int, sources: Set[str]) -> list[Line]:
    """Every line must be a verdict, since one after an introduction may be quoted from a source."""
    written = filter(None, map(str.strip, undecorated(visible(reply, given)).splitlines()))
    found = [_LINE.fullmatch(line) for line in written]
    if [line and int(line[1]) for line in found] != list(range(1, sentences + 1)):
        raise Unreadable("it does not give one verdict for each sentence, and nothing else")
    lines = []
    for line in filter(None, found):
        # The only source of its kind may go without its number.
        named = {
            one if one in sources else f"{one}1" if len(one) == 1 else one
            for one in re.findall(r"\w+", line[4])
        }
        if not named <= sources:
            raise Unreadable("it names a source that there is not")
        reason = (line[5] or "").strip()[:_LONGEST_REASON]
        lines.append(Line(line[2], int(line[3]) / 100, frozenset(named), reason))
    return lines


def read_relevance(reply: str, given: Given) -> float:
    text = visible(reply, given)
    document = as_json(text)
    if document is None and (inside := re.search(r"\{.*\}", text, re.S)):
        # After an introduction, it may be a quotation from the passages and not a verdict.
        document = None if given.holds(inside[0]) else as_json(inside[0])
    value = document.get("relevance") if isinstance(document, dict) else None
    if not isinstance(value, str) or not re.fullmatch(r"100|[0-9]{1,2}", value):
        raise Unreadable("it is not the JSON that was asked for, with a number from 0 to 100")
    return int(value) / 100
