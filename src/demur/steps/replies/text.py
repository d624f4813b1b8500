"""What all parsers do first: set thinking aside, drop decoration, and find labelled fields."""

import json
import re

# Far above any token cap that a stage asks for.
MAX_REPLY_CHARACTERS = 200_000

_THINKING_TAG = r"(?:think|thinking|thought|reasoning)"
_END_OF_THINKING = re.compile(
    rf"</{_THINKING_TAG}>|\[/THINK\]|assistantfinal|<\|channel\|>final<\|message\|>", re.I
)
_START_OF_THINKING = re.compile(
    rf"(?i:<{_THINKING_TAG}>)|\[THINK\]|<\|channel\|>analysis|\A\s*analysis(?=[A-Z])"
)
_CONTROL_TOKEN = re.compile(r"<\|\w{1,20}\|>|</s>|</?answer>")
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.M)
_EMPHASIS = re.compile(r"\*\*|__(?=[A-Za-z]+(?::__|__:))|(?<=:)__|(?<=[A-Za-z])__(?=:)")
_PLACEHOLDER = re.compile(r"<[\w ,'-]*[ -][\w ,'-]*>\.?|<(?:claim|answer|need|fact)>|[\W_]*")
_NAMES = "need|role|quote|fact|claim|confidence|final answer|answer"
# A field starts a line, in any case; within a line it must look like a label and not like prose.
_FIELD = re.compile(
    rf"(?:^[ \t>#*_`•\d.)-]{{0,12}}(?i:(?P<first>{_NAMES}))"
    rf"|(?<=[\s,;|(])(?P<capitals>{_NAMES.upper()})"
    rf"|(?:(?<=[.,;|?!] )|(?<=\())(?=[A-Z]|confidence)(?i:(?P<sentence>{_NAMES})))"
    r"(?i: level| score)?(?: ?\([^()\n]{0,20}\))?[*_`]? ?[:=：](?:[*_`](?=\s))?",
    re.M,
)
_SYNONYMS = {"claim": "fact", "final answer": "answer"}


class Unreadable(Exception):
    """The reply does not say what its stage asked for."""


def visible(reply: str) -> str:
    """The reply without leaked thinking, code fences and bold type."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise Unreadable("it is far too long")
    text = _START_OF_THINKING.split(_END_OF_THINKING.split(reply)[-1], maxsplit=1)[0]
    text = _CONTROL_TOKEN.sub("", "\n".join(text.splitlines()))
    text = _EMPHASIS.sub("", _FENCE.sub("", text)).strip("\n").rstrip()
    if not text:
        raise Unreadable("it holds nothing but thinking" if reply.strip() else "it is empty")
    return text


def as_json(text: str) -> object:
    """The reply's value if it is a JSON object or list, else None."""
    try:
        return json.loads(text) if text.lstrip()[:1] in "{[" else None
    except (ValueError, RecursionError):
        return None


def fields(text: str) -> list[tuple[str, str]]:
    """Each `NAME: value` in order, with the name in lower case. A value is one line."""
    if isinstance(document := as_json(text), dict):
        found = [(key, str(value)) for key, value in document.items() if value is not None]
    else:
        marks = list(_FIELD.finditer(text))
        ends = [mark.start() for mark in marks[1:]] + [len(text)]
        found = [
            (mark[mark.lastgroup or 0], text[mark.end() : end].strip().partition("\n")[0])
            for mark, end in zip(marks, ends, strict=False)
        ]
    return [
        (_SYNONYMS.get(name.lower(), name.lower()), value.rstrip(" \t,;|(").strip())
        for name, value in found
    ]


def is_placeholder(value: str) -> bool:
    """Whether the model left a field empty, or copied the prompt's `<description>` of it."""
    return len(value) < 80 and _PLACEHOLDER.fullmatch(value) is not None
