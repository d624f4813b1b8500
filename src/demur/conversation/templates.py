"""Taking a message apart into the app's own words, its sources, and the user's question."""

import re
from collections.abc import Sequence

from demur.conversation.layouts import QUESTION_LABEL, QUESTION_TAG, Block
from demur.core.passage import origin_of

SOURCES, QUESTION = "{sources}", "{question}"
# What an app writes between two passages, such as "[2] From:", is no longer than this.
_BETWEEN_PASSAGES = 40


def without(text: str, blocks: Sequence[Block]) -> str:
    """With one line in place of each run of blocks, and no empty lines."""
    pieces, done = [], 0
    for block in blocks:
        pieces += [text[done : block.start], SOURCES]
        done = block.end
    lines: list[str] = []
    for line in filter(None, map(str.strip, "\n".join([*pieces, text[done:]]).splitlines())):
        if line != SOURCES or lines[-1:] != [SOURCES]:
            lines.append(line)
    return "\n".join(lines)


def places_of(passages: Sequence[str], text: str) -> list[Block]:
    """Where an app wrote the passages that it also sent as a field, with their sources' names."""
    names = (name for one in passages for name in origin_of(one).values() if isinstance(name, str))
    spans = [
        (start, start + len(passage))
        for passage in map(str.strip, passages)
        if (start := text.find(passage)) >= 0
    ]
    if spans and (wanted := sorted(filter(None, set(names)), key=len, reverse=True)):
        named = re.compile("|".join(map(re.escape, wanted)))
        first, last = min(spans)[0], max(end for _, end in spans)
        line_start, line_end = text.rfind("\n", 0, max(first - 1, 0)) + 1, text.find("\n", last)
        near = named.finditer(text, line_start, len(text) if line_end < 0 else line_end)
        spans += [name.span() for name in near]
    blocks: list[Block] = []
    for start, end in sorted(spans):
        if blocks and start - blocks[-1].end <= _BETWEEN_PASSAGES:
            earlier = blocks.pop()
            start, end = earlier.start, max(end, earlier.end)
        blocks.append(Block(start, end, []))
    return blocks


def asked_in(message: str, blocks: Sequence[Block]) -> tuple[str, str]:
    """The question and the template. A line whose author is unclear counts as the app's.

    The request may then go uncertified. The other mistake would certify a changed instruction.
    """
    rest = without(message, blocks)
    span = _tagged_question(rest) or _labelled_question(rest)
    if span is None and not blocks:
        return message.strip(), QUESTION
    if span is None and (span := _likeliest_line(rest)) is None:
        return "", rest
    start, end = span
    return rest[start:end].strip(), rest[:start] + QUESTION + rest[end:]


def _tagged_question(text: str) -> tuple[int, int] | None:
    if not (tag := QUESTION_TAG.search(text)) or (end := text.rfind(f"</{tag[1]}>")) < tag.end():
        return None
    # Instructions may mention the tag before they use it.
    return max(text.rfind(tag[0], 0, end), tag.start()) + len(tag[0]), end


def _labelled_question(text: str) -> tuple[int, int] | None:
    """The label's line, and any more up to the last question mark."""
    sources = max(text.rfind(SOURCES), 0)
    earlier = list(QUESTION_LABEL.finditer(text, 0, sources))
    if not (label := QUESTION_LABEL.search(text, sources) or (earlier and earlier[-1])):
        return None
    stretch = text[label.end() :].partition(SOURCES)[0]
    start = label.end() + len(stretch) - len(stretch.lstrip())
    end = text.find("\n", max(start, label.end() + stretch.rfind("?")))
    return start, min(len(text) if end < 0 else end, label.end() + len(stretch))


def _likeliest_line(text: str) -> tuple[int, int] | None:
    lines = [one for one in re.finditer(r".+", text) if one[0] != SOURCES and one[0][-1] != ":"]
    asking = [line for line in lines if "?" in line[0] or "？" in line[0]]
    return (asking or lines)[-1].span() if lines else None
