"""The list of what a question needs."""

import re

from demur.core.assessment import Need
from demur.core.decision import Role
from demur.steps.replies.given import NOTHING, Given
from demur.steps.replies.refusals import is_refusal
from demur.steps.replies.text import (
    Unreadable,
    as_json,
    is_broken_json,
    is_placeholder,
    undecorated,
    visible,
)

_BULLET = re.compile(r"([ \t]*)(?:[-*+–]\s+|[•·]\s*|\(?\d{1,3}[.):](?!\d)\s*|\(?[a-z]\)\s+)")
_ROLE_FIRST = re.compile(
    r"(?:[\[(](critical|supporting)[\])]\s*[:–—-]?|(critical|supporting)\s*(?::|[–—-]\s|$))\s*(.*)",
    re.I,
)
_ROLE_LAST = re.compile(r"(?:[\[(]|[:–—-] )(critical|supporting)[\])]?\.?$", re.I)
_NOTHING = re.compile(
    r"(?:none|nothing|n/a|no (?:\w+ )?information)(?: (?:is )?(?:needed|required))?\W*", re.I
)


def read_needs(reply: str, given: Given = NOTHING) -> list[Need]:
    """Where some lines are list items, the others are taken for chatter."""
    lines = _lines(reply, given)
    items = [
        (len(bullet[1]), line[bullet.end() :]) for line in lines if (bullet := _BULLET.match(line))
    ]
    if items:
        outermost = min(indent for indent, _ in items)
        texts = [text for indent, text in items if indent < outermost + 2]
    else:
        texts = [line for line in lines if not line.rstrip().endswith(":") and line[0] != "#"]
        if texts and is_refusal(texts[0]):
            raise Unreadable("it declines to list anything")
    return _distinct([Need(text.strip()) for text in texts], lines)


def read_needs_with_roles(reply: str, given: Given = NOTHING) -> list[Need]:
    lines = _lines(reply, given)
    needs = []
    heading: Role | None = None
    for line in lines:
        bullet = _BULLET.match(line)
        text = line[bullet.end() if bullet else 0 :].strip("# \t")
        if first := _ROLE_FIRST.match(text):
            role = role_named(first[1] or first[2])
            heading = None if first[3] else role
            needs.append(Need(first[3], role))
        elif last := _ROLE_LAST.search(text):
            needs.append(Need(text[: last.start()].strip(), role_named(last[1])))
        elif bullet and heading:
            needs.append(Need(text, heading))
        elif bullet and not bullet[1] and not _NOTHING.fullmatch(text):
            # Skipping it could let a question through without its one doubtful need.
            raise Unreadable("an item is marked neither critical nor supporting")
    return _distinct(needs, lines)


def _lines(reply: str, given: Given) -> list[str]:
    text = undecorated(visible(reply, given))
    document = as_json(text)
    if isinstance(document, dict) and len(document) == 1:
        (document,) = document.values()
    if isinstance(document, list):
        return [f"- {' '.join(_item(item).split())}" for item in document] or ["none"]
    if document is not None or is_broken_json(text):
        raise Unreadable("it is not a list")
    return [line for line in text.splitlines() if line.strip()]


def _item(item: object) -> str:
    match item:
        case str():
            return item[bullet.end() :] if (bullet := _BULLET.match(item)) else item
        case {"role": "critical" | "supporting" as role, "need": str(need)}:
            return f"[{role}] {need}"
    raise Unreadable("it is not a list of needs")


def role_named(word: str) -> Role:
    return "critical" if word.lower() == "critical" else "supporting"


def _distinct(needs: list[Need], lines: list[str]) -> list[Need]:
    kept: dict[str, Need] = {}
    for need in needs:
        key = " ".join(need.text.casefold().split()).rstrip(".?")
        if is_placeholder(need.text) or _NOTHING.fullmatch(need.text):
            continue
        if key not in kept or (need.role, kept[key].role) == ("critical", "supporting"):
            kept[key] = need
    if not kept and not any(map(_NOTHING.fullmatch, [*lines, *(need.text for need in needs)])):
        raise Unreadable("it lists nothing")
    return list(kept.values())
