"""A reply's shape as a GBNF grammar, which llama-server holds its model to."""

from functools import lru_cache

from demur.models.shape import Fixed, Free, MayEnd, OneOf, Shape

# A grammar counts characters where a shape counts tokens.
_CHARACTERS_PER_TOKEN = 5
# llama.cpp refuses a longer repetition.
_MOST_CHARACTERS = 1900


@lru_cache(maxsize=256)
def grammar_for(shape: Shape) -> str | None:
    """None for a shape that a simple grammar cannot express."""
    rules = []
    for part in shape:
        match part:
            case Fixed(text):
                rules.append(f'"{_escape(text)}"')
            case OneOf(choices):
                rules.append("(" + " | ".join(f'"{_escape(one)}"' for one in choices) + ")")
            case MayEnd():
                rules.append("(")
            case Free():
                if any(len(end) != 1 for end in part.until):
                    return None
                ends = _escape("".join(part.until)) + r"\x00"
                longest = _longest(part)
                rest = f"{{0,{longest - 2}}}" if longest else "*"
                rules.append(rf'" "? [^{ends}\x09\x0a\x20] [^{ends}]{rest}')
    if not rules or isinstance(shape[-1], MayEnd):
        return None
    return "root ::= " + " ".join(rules) + ")?" * shape.count(MayEnd())


def ran_past_limit(shape: Shape, text: str) -> bool:
    """Whether the grammar cut a part of `text` short where a cut does harm."""
    at = 0
    for part in shape:
        match part:
            case Fixed(fixed):
                at += len(fixed)
            case OneOf(choices):
                at += max((len(one) for one in choices if text.startswith(one, at)), default=0)
            case Free():
                start = at + text.startswith(" ", at)
                longest = _longest(part)
                limit = start + longest - 1 if longest else len(text) + 1
                ends = [found for end in part.until if (found := text.find(end, start)) >= 0]
                at = min([*ends, len(text), limit])
                if at == limit and not part.may_cut:
                    return True
    return False


def _longest(part: Free) -> int | None:
    longest = part.max_tokens * _CHARACTERS_PER_TOKEN
    return longest if longest <= _MOST_CHARACTERS else None


def _escape(text: str) -> str:
    return "".join(c if c.isalnum() or not c.isascii() else f"\\x{ord(c):02x}" for c in text)
