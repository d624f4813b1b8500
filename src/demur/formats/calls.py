"""Stored replies and their keys: in the cache, in a run, and in a progress folder."""

import json
from typing import Any

from demur.core.calls import Reply, Request, Token
from demur.core.collection import Collection
from demur.core.passage import Passage, origin_of
from demur.core.shape import Cue, Fixed, Free, MayEnd, OneOf, Shape, Slot
from demur.core.typed_calls import (
    Call,
    Chances,
    Found,
    Rank,
    Read,
    Result,
    Returned,
    Search,
    Span,
    Verify,
)
from demur.stored import digest

JUDGES_PROGRESS_FILE = "verdicts.v1.jsonl"
_REPLY_FIELDS_V1 = (
    *("text", "input_tokens", "output_tokens", "cost", "tokens"),
    *("thinking", "truncated", "served_model", "dropped"),
)


def cache_key(identity: dict[str, str], request: Request) -> str:
    asked = {
        "prompt": request.prompt,
        "max_tokens": request.max_tokens,
        "shape": digest(_spelled(request.shape)),
        "logprobs": request.logprobs,
        "sample": request.sample,
    }
    is_whole = any(isinstance(part, Free) and part.whole for part in request.shape)
    if is_whole and identity["model"].startswith("local:"):
        # The first release stopped a local model's answer at its first line break.
        asked["whole"] = True
    plain = digest([identity, asked])
    return digest([plain, request.schema, request.hint]) if request.schema else plain


def journal_key(identity: dict[str, str], call: Call) -> str:
    request = stored_request(call)
    # Token caps and shapes stay out, so that a later demur can still replay an old run.
    return digest([identity, request.prompt, request.sample, request.logprobs])[:24]


def progress_file(max_needs: int) -> str:
    """A journal's keys leave out shapes, and only `max_needs` can change a shape alone."""
    return f"calls-{digest(max_needs)[:8]}.v1.jsonl"


def _part_v1(part: Slot) -> str:
    """The names in these texts belong to the format, and stay when the classes are renamed."""
    match part:
        case Cue(text):
            return f"Cue(text={text!r})"
        case Fixed(text):
            return f"Fixed(text={text!r})"
        case OneOf(choices):
            return f"OneOf(choices={choices!r})"
        case Free(max_tokens, until, may_cut):
            return f"Free(max_tokens={max_tokens}, until={until!r}, may_cut={may_cut})"
        case MayEnd(closing):
            return f"MayEnd(closing={_spelled(closing)})"


def _spelled(shape: Shape) -> str:
    texts = list(map(_part_v1, shape))
    return f"({', '.join(texts)}{',' if len(texts) == 1 else ''})"


def reply_to_json(reply: Reply) -> dict[str, Any]:
    """Whether the reply was `cached` belongs to one use of it, and is left out."""
    tokens = [[token.text, token.logprob, token.top] for token in reply.tokens]
    document = {name: getattr(reply, name) for name in _REPLY_FIELDS_V1}
    return document | {"tokens": tokens, "dropped": list(reply.dropped)}


def reply_from_json(document: dict[str, Any]) -> Reply:
    """Raises `KeyError` or `TypeError` on anything that `reply_to_json` did not make."""
    fields = {name: document[name] for name in _REPLY_FIELDS_V1}
    fields["tokens"] = tuple(Token(*token) for token in fields["tokens"])
    fields["dropped"] = tuple(fields["dropped"])
    return Reply(**fields)


def stored_request(call: Call) -> Request:
    """Caches and journals hold only text, so a typed call is stored as JSON."""
    match call:
        case Request():
            return call
        case Search():
            return Request(json.dumps(call.to_json()), 0)
        case Verify(pairs):
            return _pairs_v1(pairs, [1, 0])
        case Rank(pairs):
            return _pairs_v1(pairs, 5.0)
        case Read(question, text):
            return _pairs_v1(((question, text),), [[5.0, 0, 1]])
    raise TypeError(f"{type(call).__name__} has no stored form")


def _pairs_v1(pairs: tuple[tuple[str, str], ...], marker: object) -> Request:
    """The marker means nothing, but it is in the keys that caches hold."""
    shape = (Fixed(json.dumps([marker] * len(pairs))),)
    return Request(json.dumps(pairs, ensure_ascii=False), 0, shape)


def as_stored(call: Call, returned: Returned) -> Reply:
    if isinstance(returned, Reply):
        return returned
    value = [returned.value] if isinstance(call, Read) else returned.value
    text = json.dumps(_found_to_json(value) if isinstance(value, Found) else value)
    return Reply(text, returned.input_tokens, cost=returned.cost, cached=returned.cached)


def from_stored(call: Call, reply: Reply) -> Returned:
    if isinstance(call, Request):
        return reply
    value = json.loads(reply.text)
    match call:
        case Verify():
            value = [Chances(*one) for one in value]
        case Read():
            value = [Span(*one) for one in value[0]]
        case Search():
            value = _found_from_json(value)
    return Result(value, reply.input_tokens, reply.cached)


def _found_to_json(found: Found) -> dict[str, Any]:
    passages: list[dict[str, Any]] = [
        {"text": one.text, **origin_of(one)} for one in found.passages
    ]
    for passage, score in zip(passages, found.scores, strict=False):
        passage["score"] = score
    return {"passages": passages} | ({"collection": found.collection} if found.collection else {})


def _found_from_json(document: dict[str, Any]) -> Found:
    scores = [one.pop("score") for one in document["passages"] if "score" in one]
    collection = Collection(*document["collection"]) if "collection" in document else None
    return Found([Passage(**one) for one in document["passages"]], scores, collection)
