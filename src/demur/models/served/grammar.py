"""A reply's shape as a GBNF grammar, which llama-server holds its model to."""

from functools import lru_cache

from demur.core.shape import Cue, Fixed, Free, MayEnd, OneOf, Shape, ends_of

# A grammar counts characters where a shape counts tokens.
_CHARACTERS_PER_TOKEN = 5
# llama.cpp refuses a longer repetition.
_MOST_CHARACTERS = 1900
# Allow line breaks at the end, or the model could never finish its last line.
_ENDING = r"[\x0a]{0,2}"


@lru_cache(maxsize=256)
def grammar_for(shape: Shape) -> str | None:
    """None for a shape that a simple grammar cannot express."""
    names: dict[Free | OneOf, str] = {}
    root = _sequence(shape, names)
    ends = (end for slot in names if isinstance(slot, Free) for end in slot.until)
    if not shape or any(len(end) != 1 for end in ends):
        return None
    rules = (f"{name} ::= {_rule(slot)}" for slot, name in names.items())
    return "\n".join([f"root ::= {root}", *rules])


def _sequence(shape: Shape, names: dict[Free | OneOf, str]) -> str:
    items: list[str] = []
    for index, slot in enumerate(shape):
        if isinstance(slot, MayEnd):
            going_on, ending = _sequence(shape[index + 1 :], names), _sequence(slot.closing, names)
            return " ".join([*items, f"({going_on} | {ending})"])
        if isinstance(slot, Fixed):
            items.append(f'"{_escape(slot.text)}"')
        else:
            items.append(names.setdefault(slot, f"part{len(names)}"))
    return " ".join([*items, _ENDING])


def _rule(slot: Free | OneOf) -> str:
    if isinstance(slot, OneOf):
        return " | ".join(f'"{_escape(choice)}"' for choice in slot.choices)
    ends = _escape("\0" if slot.whole else "".join(slot.until) + "\0")
    longest = _longest(slot)
    rest = f"{{0,{longest - 1}}}" if longest else "*"
    return rf'" "? [^{ends}\x09\x0a\x20] [^{ends}]{rest}'


def without_cue(shape: Shape, text: str) -> str:
    return text.removeprefix(shape[0].text) if isinstance(shape[0], Cue) else text


def ran_past_limit(shape: Shape, text: str) -> bool:
    """Whether the grammar cut a slot of `text` short where a cut does harm."""
    at = 0
    for index, slot in enumerate(shape):
        match slot:
            case Fixed(fixed):
                at += len(fixed)
            case OneOf(choices):
                at += max((len(one) for one in choices if text.startswith(one, at)), default=0)
            case MayEnd(closing):
                following = shape[index + 1]
                if not (isinstance(following, Fixed) and text.startswith(following.text, at)):
                    return ran_past_limit(closing, text[at:])
            case Free():
                start = at + text.startswith(" ", at)
                limit = start + (_longest(slot) or len(text) + 1)
                until = ends_of(slot, shape[index + 1 :])
                ends = [found for end in until if (found := text.find(end, start)) >= 0]
                at = min([*ends, len(text), limit])
                if at == limit and not slot.may_cut:
                    return True
    return False


def _longest(slot: Free) -> int | None:
    longest = slot.max_tokens * _CHARACTERS_PER_TOKEN
    return longest if longest <= _MOST_CHARACTERS else None


def _escape(text: str) -> str:
    return "".join(c if c.isalnum() or not c.isascii() else f"\\x{ord(c):02x}" for c in text)
