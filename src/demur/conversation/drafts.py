"""Taking an earlier draft, or the conversation so far, out of a prompt's evidence."""

import re

_START = r"^[#*> \t]{0,8}"
_A_DRAFT = (
    r"\b(?:(?:existing|previous|prior|earlier|original|draft|candidate|proposed"
    r"|your (?:first|last)) (?:answer|response|reply)|(?:earlier|previous|first) draft"
    r"|(?:chat|conversation|message) history|conversation so far"
    r"|(?:previous|earlier|current) (?:conversation|messages))"
)
_DRAFT = (
    rf"{_START}(?:[^\n:.]{{0,40}}?{_A_DRAFT}(?: (?:is|was|as follows|below|so far))*"
    rf"|(?:your )?draft|ai|assistant|human)\**:|^#+ (?:{_A_DRAFT}|draft)[ \t]*$"
)
_AFTER_A_DRAFT = (
    rf"{_START}(?:(?:\w+ )?(?:instructions?|context|documents?|sources?|rules|task)\**:"
    r"|(?:new|refined|final|improved) answer\**:|-{4,})"
)
_TAGGED = re.compile(
    rf"(?is)<({_A_DRAFT[2:].replace(' ', '_')}|draft|history)>(?:.*?</\1>|(?P<unclosed>.*))"
)
_LABELLED = re.compile(rf"(?ims)(?:{_DRAFT}).*?(?={_AFTER_A_DRAFT}|\Z)")


def without_drafts(text: str) -> str:
    """Each runs from its label or tag to the next instruction or source."""
    text = _TAGGED.sub(lambda draft: "" if draft["unclosed"] is None else draft[0], text)
    return _LABELLED.sub("", text)
