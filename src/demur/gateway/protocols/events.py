"""Server-sent events, as all three protocols use them."""

import json
import re
from collections.abc import Iterable

from demur.conversation.turns import Json

MEDIA_TYPE = "text/event-stream"
# A comment, which clients skip.
KEEP_ALIVE = b": checking\n\n"
# It ends a chat's stream.
DONE = "[DONE]"
_DATA = re.compile(r"(?m)^data:(.*(?:\ndata:.*)*)")


def read_events(stream: bytes) -> list[Json]:
    """Raises `ValueError` unless each event holds a JSON object."""
    text = stream.decode("utf-8-sig", "surrogatepass").replace("\r\n", "\n").replace("\r", "\n")
    found = (data.replace("\ndata:", "\n").strip() for data in _DATA.findall(text))
    written = [data for data in found if data not in ("", DONE)]
    # As one document, which takes half the time.
    events: list[Json] = read_object(f'{{"events":[{",".join(written)}]}}')["events"]
    if len(events) != len(written) or not all(isinstance(one, dict) for one in events):
        raise ValueError("an event is not a JSON object")
    return events


def read_object(text: bytes | str) -> Json:
    try:
        document = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def written(events: Iterable[Json]) -> str:
    """Each is named after its `type`, if it has one."""
    return "".join(
        (f"event: {one['type']}\n" if "type" in one else "") + f"data: {json.dumps(one)}\n\n"
        for one in events
    )
