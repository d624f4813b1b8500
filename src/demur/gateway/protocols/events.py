"""Server-sent events, as OpenAI's streams use them."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

MEDIA_TYPE = "text/event-stream"
# A comment, which clients skip.
KEEP_ALIVE = b": checking\n\n"
_DONE = b"[DONE]"


class Event(NamedTuple):
    # None for the "[DONE]" that ends a chat stream.
    data: dict[str, Any] | None
    name: str | None = None


def read_events(stream: bytes) -> list[Event]:
    """Raises `ValueError` unless each event holds a JSON object."""
    events, name, lines = [], None, list[bytes]()
    for line in [*stream.splitlines(), b""]:
        field, _, value = line.partition(b":")
        if field == b"data":
            lines.append(value)
        elif field == b"event":
            name = value.strip().decode()
        elif not line:
            if data := b"\n".join(lines).strip():
                events.append(Event(None if data == _DONE else read_object(data), name))
            name, lines = None, []
    return events


def read_object(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def written(events: Iterable[Event]) -> bytes:
    return "".join(
        (f"event: {name}\n" if name else "")
        + f"data: {_DONE.decode() if data is None else json.dumps(data)}\n\n"
        for data, name in events
    ).encode()
