"""A reply's labelled fields: JSON keys, `NAME: value` lines, or headings.

A label that the reply only quotes, from a passage or from the question, is text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from demur.steps.replies.given import Given, is_in_quotes
from demur.steps.replies.text import Unreadable, as_json, undecorated

_NAMES = "need|role|quote|fact|claim|confidence|final answer|answer|abstain"
_SYNONYMS = {"claim": "fact", "final_answer": "final answer", "declined": "abstain"}
_OPEN = r"(?P<open>[*_`]{0,2})"
_TAIL = r"(?i: level| score)?(?: ?\([^()\n]{0,20}\))?(?P<close>[*_`]{0,2})"
_LINE = re.compile(rf"^[ \t>#*•\d.)-]{{0,12}}?{_OPEN}(?P<name>(?i:{_NAMES})){_TAIL} ?[:=：]", re.M)
_HEADING = re.compile(
    rf"^[ \t]{{0,9}}(?:#{{1,6}} ?(?:\d\. )?|(?=\*\*|__|\w+\r?\n[=-]{{3}}|(?:{_NAMES.upper()})\b))"
    r"(?!ABSTAIN)"
    rf"{_OPEN}(?P<name>(?i:{_NAMES})){_TAIL}[ \t#]*(?:\r?\n[=-]{{3,}})?\r?$",
    re.M,
)
# Within a line, a label is in capitals or starts a sentence. "A vote of no confidence:" is prose.
_INLINE = re.compile(
    rf"(?:(?<=[ \t,;|(])(?=[*_]*(?:{_NAMES.upper()}))"
    r"|(?:(?<=[.,;|?!] )|(?<=\())(?=[*_]*(?:[A-Z]|confidence)))"
    rf"{_OPEN}(?P<name>(?i:{_NAMES})){_TAIL} ?[:=：]"
)
_JSON_AT_END = re.compile(r"(?:```(?:json)?\s*)?(\{.*\})\s*(?:```)?", re.S)
_OPENS_QUOTE = re.compile(r"[\s*_]{0,9}[\"“]")
_CLOSES_QUOTE = re.compile(r"[\"”][ \t.*]{0,9}\r?$", re.M)
_NEXT_BLOCK = re.compile(r"\n\s*\n|\n(?=\W{0,4}[A-Z][\w ]{0,20}:)")
_FLAG = re.compile(r"\W*(?:(?:yes|true)\b|(?:no|false)\W*(?:\Z|answer|confidence))", re.I)
# Twenty claims have under a hundred.
_MOST_LABELS = 500


class Field(NamedTuple):
    # In lower case.
    name: str
    # All that follows the label up to the next one, unchanged.
    value: str
    # That next label as it was written, so that the text can be put together again.
    following: str = ""

    @property
    def text(self) -> str:
        """The value as one line, without what follows it after a gap or under another label."""
        block = _NEXT_BLOCK.split(undecorated(self.value), maxsplit=1)[0]
        return " ".join(block.split()).rstrip(" ,;|(")

    @property
    def line(self) -> str:
        return undecorated(self.value).partition("\n")[0].rstrip(" \t,;|(")


def fields(text: str, given: Given) -> list[Field]:
    """The fields of a reply's visible text, in order."""
    labels = own_labels(text, given)
    document = json_reply(text, given, labels[0].start() if labels else len(text))
    if document is not None:
        return list(_json_fields(document))
    found = []
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        value = text[label.end() : following.start() if following else None]
        if (mark := label["open"]) and not label["close"]:
            # The bold type ends after the colon, or else at the end of the line.
            pattern = rf"\A{re.escape(mark)}|{re.escape(mark)}(?=[ \t]*\r?$)"
            value = re.sub(pattern, "", value, count=1, flags=re.M)
        found.append(Field(_name(label["name"]), value, following[0] if following else ""))
    return found


def json_reply(text: str, given: Given, before: int) -> object:
    """The reply's JSON, which may follow an introduction if it starts `before` this place."""
    if (whole := as_json(text)) is not None:
        return whole
    start = text.find("{", 0, before)
    if start < 0 or not (found := _JSON_AT_END.fullmatch(text, start)) or given.holds(found[1]):
        return None
    document = as_json(found[1])
    return document if any(_json_fields(document)) else None


def _json_fields(document: object, depth: int = 0) -> Iterator[Field]:
    if isinstance(document, list) and depth < 2:
        for item in document:
            yield from _json_fields(item, depth + 1) if isinstance(item, dict) else ()
    for key, value in document.items() if isinstance(document, dict) else ():
        if key.lower() in ("claims", "facts") and not depth:
            yield from _json_fields(value, 1)
        elif value is not None and re.fullmatch(_NAMES, name := _name(key)):
            if isinstance(value, list | dict):
                raise Unreadable(f"its {name} is not a text")
            text = value if isinstance(value, str) else str(value).lower()
            # The prompt asks for the label too, so a model may write it inside the field.
            text = re.sub(rf"\A\s*{name}:\s*", "", text, flags=re.I)
            # JSON can carry half of a surrogate pair, which could not be stored.
            yield Field(name, text.encode(errors="replace").decode())


def _name(label: str) -> str:
    return _SYNONYMS.get(label.lower(), label.lower())


def own_labels(text: str, given: Given) -> list[re.Match[str]]:
    at_line_start = sorted([*_LINE.finditer(text), *_HEADING.finditer(text)], key=re.Match.start)
    within_a_line = list(_INLINE.finditer(text))
    if max(len(at_line_start), len(within_a_line)) > _MOST_LABELS:
        raise Unreadable("it has far too many fields")
    own: list[re.Match[str]] = []
    quoted_until = 0
    for label in at_line_start:
        in_code = bool(own) and text.count("```", own[-1].end(), label.start()) % 2 == 1
        in_code = in_code and "answer" in own[-1]["name"].lower()
        is_quoted = label.start() < quoted_until or given.is_copied(text, *label.span(), 1)
        if in_code or is_quoted or _is_just_a_word(label):
            continue
        own.append(label)
        if _name(label["name"]) == "quote":
            quoted_until = _end_of_quote(text, label.end())
    names = {_name(label["name"]) for label in own}
    taken = {label.start("name") for label in at_line_start}
    inline = [
        label
        for label in within_a_line
        if label.start("name") not in taken
        and _name(label["name"]) not in names
        and not _is_just_a_word(label)
        and not is_in_quotes(text, label.start())
        and not given.is_copied(text, label.start("name"), label.end(), 0)
    ]
    return sorted([*own, *inline], key=re.Match.start)


def _is_just_a_word(label: re.Match[str]) -> bool:
    """Whether "Abstain:" stands in an answer, such as a vote's count, and is not our field."""
    if label["name"] not in ("abstain", "Abstain") or not label.start():
        return False
    return not _FLAG.match(label.string, label.end())


def _end_of_quote(text: str, start: int) -> int:
    """Where a quotation that runs over several lines closes, or 0 if it does not."""
    opening = _OPENS_QUOTE.match(text, start)
    if opening is None or re.search('["”]', text[opening.end() :].partition("\n")[0]):
        return 0
    closing = _CLOSES_QUOTE.search(text, opening.end())
    return closing.end() if closing else 0
