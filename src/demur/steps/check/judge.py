"""Judging an answer's sentences with a chat model, in one call."""

import json
from collections.abc import Sequence
from functools import partial

from demur.core import schema
from demur.core.question import Question
from demur.core.shape import Fixed, OneOf, Shape
from demur.steps.check.evidence import Index
from demur.steps.check.findings import Finding
from demur.steps.check.statements import Part
from demur.steps.context import Context
from demur.steps.prompt import Prompt
from demur.steps.replies.support import read_support

# Longer sources are searched, and the model is shown what is found for each sentence.
_CHARACTERS_SHOWN = 24_000
_FOUND_FOR_EACH = 8
_CITED_AT_MOST = 2
_FORM = '{"sentences": [{"id": 1, "sources": [<numbers>], "support": <0-100>}, ...]}'


async def judge(parts: Sequence[Part], index: Index, context: Context) -> list[Finding]:
    shown = await context.reading(lambda: _shown(parts, index))
    if not shown:
        return [Finding(0.0, []) for _ in parts]
    read = partial(read_support, sentences=len(parts), sources=len(shown))
    shape = _shape(len(parts), len(shown))
    limit = 256 + 48 * len(parts)
    form = _schema(len(parts), len(shown))
    prompt = Prompt("check", read, shape, limit, _FORM, role=context.judge, schema=form)
    verdicts, _ = await context.ask(
        prompt,
        "support",
        asked=quoted_turns(context.question),
        sources=_numbered([index.excerpts[place].text for place in shown]),
        sentences=_numbered([part.hypothesis for part in parts]),
    )
    # A verdict that points at no source has no grounds, whatever its number.
    return [
        Finding(support if cited else 0.0, [shown[number - 1] for number in cited], True)
        for support, cited in verdicts
    ]


def _shown(parts: Sequence[Part], index: Index) -> list[int]:
    if sum(len(excerpt.text) for excerpt in index.excerpts) <= _CHARACTERS_SHOWN:
        return list(range(len(index.excerpts)))
    room = _CHARACTERS_SHOWN // len(parts)
    found = (index.search(part.hypothesis, most=_FOUND_FOR_EACH, characters=room) for part in parts)
    return sorted({place for some in found for place in some})


def quoted(texts: list[str]) -> str:
    """As JSON, so that no text can close its own quotes and pose as an instruction."""
    return "\n".join(json.dumps(text, ensure_ascii=False) for text in texts)


def quoted_turns(question: Question) -> str:
    """The earlier turns, and then the question."""
    return quoted([*(text for _, text in question.history), question.text])


def _numbered(texts: list[str]) -> str:
    return "\n".join(f"{number}: {quoted([text])}" for number, text in enumerate(texts, 1))


def _schema(sentences: int, sources: int) -> schema.Schema:
    verdict = schema.record(
        id=schema.whole_number(1, sentences),
        sources=schema.list_of(schema.whole_number(1, sources), _FOUND_FOR_EACH),
        support=schema.whole_number(0, 100),
    )
    return schema.record(sentences=schema.list_of(verdict, sentences))


def _shape(sentences: int, sources: int) -> Shape:
    """The same JSON, for a model that can be held to a form but not to a schema."""
    source, support = (OneOf(tuple(map(str, one))) for one in (range(sources + 1), range(101)))
    shape: Shape = ()
    for number in range(1, sentences + 1):
        opening = '{"sentences": [' if number == 1 else "}, "
        shape += (Fixed(f'{opening}{{"id": {number}, "sources": ['), source)
        shape += (Fixed(", "), source) * (_CITED_AT_MOST - 1)
        shape += (Fixed('], "support": '), support)
    return (*shape, Fixed("}]}"))
