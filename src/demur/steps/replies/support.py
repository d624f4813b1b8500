"""Reading a chat model's verdicts on an answer."""

import re

from demur.steps.replies.given import Given
from demur.steps.replies.text import Unreadable, as_json, visible

Verdict = tuple[float, list[int]]


def read_support(reply: str, given: Given, *, sentences: int, sources: int) -> list[Verdict]:
    """For each sentence, its support from 0 to 1 and the numbers of the sources for it."""
    document = _document(reply, given)
    listed = document.get("sentences") if isinstance(document, dict) else document
    if not isinstance(listed, list) or not all(isinstance(one, dict) for one in listed):
        raise Unreadable("it is not the JSON that was asked for")
    by_id = {_whole(one.get("id"), sentences): one for one in listed}
    if len(listed) != sentences or sorted(by_id) != list(range(1, sentences + 1)):
        raise Unreadable("it does not give one verdict for each sentence")
    return [_verdict(by_id[number], sources) for number in sorted(by_id)]


def read_relevance(reply: str, given: Given) -> float:
    document = _document(reply, given)
    if not isinstance(document, dict):
        raise Unreadable("it is not the JSON that was asked for")
    return _whole(document.get("relevance"), 100) / 100


def _document(reply: str, given: Given) -> object:
    text = visible(reply, given)
    document = as_json(text)
    if document is None and (inside := re.search(r"\{.*\}", text, re.S)):
        # After an introduction, it may be a quotation from the passages and not a verdict.
        return None if given.holds(inside[0]) else as_json(inside[0])
    return document


def _verdict(verdict: dict[str, object], sources: int) -> Verdict:
    cited = verdict.get("sources")
    if not isinstance(cited, list):
        raise Unreadable("a verdict has no list of sources")
    numbers = dict.fromkeys(_whole(number, sources) for number in cited)
    # Source 0 is how a model that is held to a form cites none.
    return _whole(verdict.get("support"), 100) / 100, [number for number in numbers if number]


def _whole(value: object, most: int) -> int:
    if not isinstance(value, str) or not re.fullmatch(r"[0-9]{1,9}", value) or int(value) > most:
        raise Unreadable(f"it has {str(value)[:20]!r} where a number from 0 to {most} belongs")
    return int(value)
