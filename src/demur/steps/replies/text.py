"""What all parsers do first: set thinking aside, and take off what wraps the whole reply."""

import json
import re

from demur.core.thinking import split_thinking
from demur.steps.replies.given import NOTHING, Given

# Far above any token cap that a step asks for.
MAX_REPLY_CHARACTERS = 200_000

# After a space, such a token is more likely named than leaked. So is the end of an HTML element.
_END_TOKENS = re.compile(r"(?<![ `])(?:<\|\w{1,20}\|>|</s>){1,4}\Z")
_WRAPPED = re.compile(r"<answer>(.*)</answer>|```(?:json|text|)[ \t]*\r?\n((?:(?!```).)*)```", re.S)
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.M)
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*\n]+)\*\*(?![\w*])")
_PLACEHOLDER = re.compile(r"<[\w ,'-]*[ -][\w ,'-]*>\.?|<(?:claim|answer|need|fact)>|[\W_]*")


class Unreadable(Exception):
    """The reply does not say what its prompt asked for."""


def visible(reply: str, given: Given = NOTHING) -> str:
    """The part of the reply that is meant for the reader, unchanged."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise Unreadable("it is far too long")
    text = split_thinking(reply, given.text)[0].strip()
    text = text if "<s>" in text else _END_TOKENS.sub("", text)
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] or wrapped[2] or ""
    if not text.strip():
        raise Unreadable("it holds nothing but thinking" if reply.strip() else "it is empty")
    return text.strip()


def undecorated(text: str) -> str:
    """Without code fences and bold type, for text that is read and not released."""
    return _BOLD.sub(r"\1", _FENCE.sub("", "\n".join(text.splitlines()))).strip()


def as_json(text: str) -> object:
    """The text's value if it is a JSON object or list, else None. Numbers stay as written."""
    try:
        is_document = text.lstrip()[:1] in "{["
        return _JSON.decode(text) if is_document else None
    except (ValueError, RecursionError):
        return None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(document := dict(pairs)) < len(pairs):
        raise Unreadable("its JSON gives a field twice")
    return document


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_int=str, parse_float=str)


def is_broken_json(text: str) -> bool:
    return re.match(r'\s*\{\s*"[^"\n]*"\s*:', text) is not None and as_json(text) is None


def is_placeholder(value: str) -> bool:
    """Whether the model left a field empty, or copied the prompt's `<description>` of it."""
    return len(value) < 80 and _PLACEHOLDER.fullmatch(value) is not None
