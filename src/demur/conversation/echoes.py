"""Taking the model's and the customer's own words out of what would otherwise count as a source."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from demur.conversation.turns import Turn
from demur.steps.check.records import parsed

_GAP = "[…]"
_WORD = re.compile(r"[^\W_]+")
# Between two words of an echo: spaces and marks, or their escapes in JSON.
_BETWEEN = r"(?:\\++u[0-9a-f]{4}|\\++[nt]|[\W_]){1,8}"
# No document is likely to hold this many of the model's words in a row by chance.
_SURELY_COPIED = 5
_OPENS_A_QUOTE = re.compile(r"(?i)(?:[\"'“‘`:=(\[]|\b(?:for|about|matching|on))\s?\Z")
_CLOSES_A_QUOTE = re.compile(r"[.?!]?(?:\\*+[\"'”’`:)\]]|[ \t]*+(?:\r?\n|\Z))|[.?!] ")
_LONGEST_ECHO = 2_000
_LONGEST_NOTICE = 160
_MOST_ECHOES = 20
_START = r"(?im)^[#*> \t]{0,8}"
_A_DRAFT = (
    r"\b(?:(?:existing|previous|prior|earlier|original|draft|candidate|proposed"
    r"|your (?:first|last)) (?:answer|response|reply)|(?:(?:earlier|previous|first|your) )?draft"
    r"|(?:chat|conversation|message) history|(?:previous|earlier) (?:conversation|messages))"
)
_DRAFT = re.compile(
    rf"{_START}[^\n:.]{{0,40}}?{_A_DRAFT}(?: (?:is|was|as follows|below|so far))*\**:"
    rf"|^#+ {_A_DRAFT}[ \t]*$"
)
_AFTER_A_DRAFT = re.compile(
    rf"{_START}(?:(?:\w+ )?(?:instructions?|context|documents?|sources?|rules|task)\**:"
    r"|(?:new|refined|final|improved) answer\**:|-{4,})|</?(?:context|doc(?:ument)?s?|sources?)\b"
)
_TAGGED_DRAFT = re.compile(
    r"(?is)<((?:\w{1,12}_)?(?:draft|history)|\w{1,12}_(?:answer|response|reply))>.*?(?:</\1>|\Z)"
)


def without_drafts(text: str) -> str:
    """A refine prompt holds an earlier answer, and some prompts hold the conversation so far."""
    text, kept, done = _TAGGED_DRAFT.sub("", text), [], 0
    while draft := _DRAFT.search(text, done):
        kept.append(text[done : draft.start()])
        following = _AFTER_A_DRAFT.search(text, draft.end())
        done = following.start() if following else len(text)
    return "".join([*kept, text[done:]])


def asserted(turns: Iterable[Turn]) -> list[str]:
    """The customer's turns, less the bare questions, which a list of FAQs may well hold too."""
    said = (turn.text.strip() for turn in turns if turn.role == "user")
    return [one for one in said if not re.fullmatch(r"[^.!?\n]*+\?", one)]


def result_of(turn: Turn, spoken: list[str]) -> str:
    """A search repeats what it was asked, which would make the model or the customer a source."""
    arguments = parsed(turn.arguments)
    return without_echoes(turn.text, [*spoken, *_texts(arguments or turn.arguments)])


def without_echoes(text: str, said: Iterable[str]) -> str:
    """A few words are an echo only where they are set off as a quotation. One word is a name."""
    for one in sorted(set(said), key=lambda one: (-len(one), one))[:_MOST_ECHOES]:
        if len(one) > _LONGEST_ECHO:
            text = text.replace(one, _GAP).replace(json.dumps(one)[1:-1], _GAP)
        elif " " in one.strip() and len(words := _WORD.findall(one)) > 1:
            text = _without(words, text)
    return text


def _without(words: list[str], text: str) -> str:
    # A result of one short line may end in them however it is worded, unless they are a name.
    is_notice = len(text) <= _LONGEST_NOTICE and not all(map(str.istitle, words))

    def unless_by_chance(found: re.Match[str]) -> str:
        start, end = found.span()
        is_quoted = is_notice or _OPENS_A_QUOTE.search(text, max(start - 12, 0), start)
        is_echo = len(words) >= _SURELY_COPIED or (is_quoted and _CLOSES_A_QUOTE.match(text, end))
        return _GAP if is_echo else found[0]

    spellings = (f"(?:{re.escape(one)}|{re.escape(json.dumps(one)[1:-1])})" for one in words)
    return re.sub(rf"(?i)\b{_BETWEEN.join(spellings)}\b", unless_by_chance, text)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
