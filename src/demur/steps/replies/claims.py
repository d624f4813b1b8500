"""The claims in a reply, as the model stated them. None is accepted yet."""

import re

from demur.core.decision import Claim
from demur.steps.replies.confidence import read_confidence
from demur.steps.replies.fields import Field, fields
from demur.steps.replies.given import NOTHING, Given
from demur.steps.replies.needs import role_named
from demur.steps.replies.text import Unreadable, is_placeholder, visible

_ROLE = re.compile(r"(?i)\W*(critical|supporting)\b(?!\W*(?:or|and|critical|supporting)\b)")


def read_claim(reply: str, given: Given = NOTHING, *, with_role: bool = False) -> Claim:
    """Of several claims in one reply, the least confident counts."""
    rated = min(read_claims(reply, given), key=lambda rated: rated.confidence)
    if with_role and rated.role is None:
        raise Unreadable("it does not say whether the claim is critical or supporting")
    return rated


def read_claims(reply: str, given: Given) -> list[Claim]:
    found = fields(visible(reply, given), given)
    records = [record for record in _records(found) if not _is_echo(record)]
    if not records:
        raise Unreadable("it has no FACT line")
    return [_rated(record) for record in records]


def _records(found: list[Field]) -> list[dict[str, str]]:
    """The fields, in a new record whenever a name comes again."""
    records: list[dict[str, str]] = []
    for field in found:
        if field.name in ("answer", "final answer", "abstain"):
            continue
        if not records or field.name in records[-1]:
            records.append({})
        records[-1][field.name] = field.line if field.name == "confidence" else field.text
    return records


def _is_echo(record: dict[str, str]) -> bool:
    return "fact" in record and record["fact"].startswith("<") and is_placeholder(record["fact"])


def _rated(record: dict[str, str]) -> Claim:
    if is_placeholder(record.get("fact", "")):
        raise Unreadable("it has no FACT line")
    if "confidence" not in record:
        raise Unreadable("it has no CONFIDENCE line")
    role = _ROLE.match(record.get("role", ""))
    return Claim(
        need=record.get("need") or record["fact"],
        claim=record["fact"],
        confidence=read_confidence(record["confidence"]),
        role=role_named(role[1]) if role else None,
        quote=record["quote"].strip('"“” ') if "quote" in record else None,
        accepted=False,
    )
