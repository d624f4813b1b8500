"""Telling a reply from the thinking that leaked into it. A tag that it only mentions is text."""

import re
from itertools import islice

_TAG = "think|thinking|thought|reasoning"
_OPENING = re.compile(
    rf"^[ \t]*(?:<({_TAG})>|\[THINK\]|<\|channel\|>analysis(?:<\|message\|>)?)", re.I | re.M
)
_CLOSING = re.compile(rf"</({_TAG})>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.I)
# Harmony's channels, from a server that has removed the special tokens.
_BARE_HARMONY = re.compile(r"\s*analysis(?=[A-Z]|.*assistantfinal)(.*?)(?:assistantfinal|\Z)", re.S)
_HARMONY_END = re.compile(r"<\|(?:end|return)\|>")
_LABEL = r"[\s*#_]{0,12}[A-Za-z ]{1,20}[*_]{0,2}:"
_FIELD = re.compile(r"(?:answer|fact|quote)[*_]{0,2} ?:|```", re.I)
_STARTS_A_REPLY = re.compile(r"[\s*#_]{0,12}(?:answer|fact|need|role|quote)[*_]{0,2} ?:", re.I)
_STARTS_JSON = re.compile(r'\s*\{\s*"')
# No real reply thinks more often. The limit bounds the work on one that is all tags.
_MOST_BLOCKS = 20


def split_thinking(content: str, prompt: str = "") -> tuple[str, str | None]:
    """The reply, and the thinking before it, which is None where there was none."""
    thoughts: list[str] = []
    while len(thoughts) < _MOST_BLOCKS and (split := _first_block(content, prompt)):
        thoughts.append(_HARMONY_END.split(split[0])[0].strip())
        content = split[1]
    if not thoughts:
        return content, None
    return content.strip(), "\n".join(thoughts)


def _first_block(content: str, prompt: str) -> tuple[str, str] | None:
    if bare := _BARE_HARMONY.match(content):
        return bare[1], content[bare.end() :]
    opening = _OPENING.search(content)
    if opening and not _FIELD.search(content, 0, opening.start()):
        at_start = not content[: opening.start()].strip()
        for closing in _CLOSING.finditer(content, opening.end()):
            if (closing[1] or "").lower() == (opening[1] or "").lower():
                if not at_start and closing[0] in prompt:
                    break
                # The thinking may quote a passage that holds the closing tag. Then take the last.
                end = content.rfind(closing[0]) if closing[0] in prompt else closing.start()
                reply = content[end + len(closing[0]) :]
                return content[opening.end() : end], reply.removesuffix("<|return|>")
        if at_start:
            return content[opening.end() :], ""
    for lone in islice(_CLOSING.finditer(content), _MOST_BLOCKS):
        if not _is_copied(lone, prompt) and _ends_thinking(content, lone):
            return content[: lone.start()], content[lone.end() :].removesuffix("<|return|>")
    return None


def _is_copied(tag: re.Match[str], prompt: str) -> bool:
    """Whether the prompt has this tag, and the reply may be quoting it."""
    if tag[0].lower() not in prompt.lower():
        return False
    before, after = tag.string[: tag.start()], tag.string[tag.end() :]
    beside = ("".join([*before.split()[-1:], tag[0]]), "".join([tag[0], *after.split()[:1]]))
    squeezed = "".join(prompt.split())
    return bool(_STARTS_A_REPLY.match(before)) or any(text in squeezed for text in beside)


def _ends_thinking(content: str, closing: re.Match[str]) -> bool:
    """A closing tag alone ends thinking if the chat template put the opening one in the prompt."""
    before = content[: closing.start()]
    if closing[0].replace("/", "").lower() in before.lower() or before.count("```") % 2:
        return False
    if _STARTS_JSON.match(before):
        return False
    if re.match(_LABEL, content[closing.end() :]):
        return True
    if _STARTS_A_REPLY.match(before):
        return False
    line = before.rpartition("\n")[2]
    return not (line.strip() and (line[-1] in " `\"'“‘(" or _FIELD.search(line)))
