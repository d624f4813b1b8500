"""Taking an earlier draft, or the conversation so far, out of a prompt's evidence."""

import re

_START = r"(?im)^[#*> \t]{0,8}"
_A_DRAFT = (
    r"\b(?:(?:existing|previous|prior|earlier|original|draft|candidate|proposed"
    r"|your (?:first|last)) (?:answer|response|reply)|(?:earlier|previous|first) draft"
    r"|(?:chat|conversation|message) history|conversation so far"
    r"|(?:previous|earlier|current) (?:conversation|messages))"
)
_DRAFT = re.compile(
    rf"{_START}(?:[^\n:.]{{0,40}}?{_A_DRAFT}(?: (?:is|was|as follows|below|so far))*"
    rf"|(?:your )?draft|ai|assistant|human)\**:|^#+ (?:{_A_DRAFT}|draft)[ \t]*$"
)
_AFTER_A_DRAFT = re.compile(
    rf"{_START}(?:(?:\w+ )?(?:instructions?|context|documents?|sources?|rules|task)\**:"
    r"|(?:new|refined|final|improved) answer\**:|-{4,})"
)
_TAG = re.compile(rf"(?i)<({_A_DRAFT[2:].replace(' ', '_')}|draft|history)>")


def without_drafts(text: str) -> str:
    """Each runs from its label or tag to the next instruction or source."""
    kept, done = [], 0
    while tag := _TAG.search(text, done):
        if (end := text.find(f"</{tag[1]}>", tag.end())) < 0:
            break
        kept.append(text[done : tag.start()])
        done = end + len(tag[0]) + 1
    text, kept, done = "".join([*kept, text[done:]]), [], 0
    while draft := _DRAFT.search(text, done):
        kept.append(text[done : draft.start()])
        following = _AFTER_A_DRAFT.search(text, draft.end())
        done = following.start() if following else len(text)
    return "".join([*kept, text[done:]])
