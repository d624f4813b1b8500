"""The turns of a conversation, in the forms that a cell holds them in."""

import re
from typing import Any

from demur.errors import InputError
from demur.files.cells import is_blank, tidy, unpack
from demur.files.rows import shown

# A role, which is system, user or assistant, and a text.
Turn = tuple[str, str]

_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human", "customer", "example_user"], "user"),
    **dict.fromkeys(["assistant", "ai", "gpt", "bot", "agent", "model"], "assistant"),
    "example_assistant": "assistant",
}
_ROLE_FIELDS = ("role", "speaker", "from", "type")
_TEXT_FIELDS = ("content", "text", "value", "message", "parts")
_EXCHANGE_ROLES = {
    **dict.fromkeys(["question", "query", "input", "q"], "user"),
    **dict.fromkeys(["answer", "response", "output", "a"], "assistant"),
    **_ROLES,
}
_PARTS = ("text", "image_url", "input_audio", "file", "refusal")
_SPEAKER = re.compile(rf"^[ \t]*+\[?({'|'.join(_ROLES)})\]?:", re.IGNORECASE | re.MULTILINE)


def is_chat(value: Any) -> bool:
    """Whether an unpacked cell is a list of messages, and not just any list."""
    if not isinstance(value, list) or not value:
        return False
    first = value[0]
    if isinstance(first, dict):
        speakers = (tidy(first.get(field)).lower() for field in _ROLE_FIELDS)
        return {"role", "content"} <= first.keys() or any(one in _ROLES for one in speakers)
    return isinstance(first, list) and len(first) == 2 and tidy(first[0]).lower() in _ROLES


def read_turns(cell: Any) -> list[Turn]:
    value = unpack(cell)
    if is_blank(value):
        return []
    if isinstance(value, str):
        before, *parts = _SPEAKER.split(tidy(value))
        if before:
            raise _not_a_turn(value)
        value = [list(pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    listed = value if isinstance(value, list) else [value]
    return [turn for entry in listed for turn in _turns(entry)]


def read_request(cell: Any) -> dict[str, Any]:
    """A request for Chat Completions, from one that is whole or from its messages in any form."""
    value = unpack(cell)
    request = value if isinstance(value, dict) and "messages" in value else {"messages": value}
    if not isinstance(listed := request["messages"], list):
        listed = list(map(list, read_turns(listed)))
    if not listed:
        raise InputError("there are no messages; give those of the request")
    return request | {"messages": [message for entry in listed for message in _messages(entry)]}


def _messages(entry: Any) -> list[dict[str, Any]]:
    if not (
        isinstance(entry, dict) and "role" in entry and entry.keys() & {"content", "tool_calls"}
    ):
        return [{"role": role, "content": text} for role, text in _turns(entry)]
    named, content = tidy(entry["role"]).lower(), entry.get("content")
    if not (role := named if named in ("tool", "function") else _ROLES.get(named)):
        raise InputError(f"{shown(named)} is no role; write system, user, assistant or tool")
    # A tool's result in another form would be left out of the evidence without a word.
    parts = content if isinstance(content, list) else []
    is_read = all(isinstance(one, dict) and one.get("type", "text") in _PARTS for one in parts)
    if not (is_read and isinstance(content, str | list | None)):
        raise InputError("a message's content is not text; write it as Chat Completions does")
    return [entry | {"role": role}]


def _turns(entry: Any) -> list[Turn]:
    if isinstance(entry, list | tuple) and len(entry) == 2:
        if role := _ROLES.get(tidy(entry[0]).lower()):
            return [(role, _text(entry[1]))]
        return [("user", _text(entry[0])), ("assistant", _text(entry[1]))]
    if not isinstance(entry, dict) or not entry:
        raise _not_a_turn(entry)
    fields = {str(name).lower(): value for name, value in entry.items() if value is not None}
    if named := next((tidy(fields[name]).lower() for name in _ROLE_FIELDS if name in fields), ""):
        if named in ("tool", "function") or fields.get("tool_calls") or fields.get("function_call"):
            raise InputError("a message is a tool's call or result; remove it")
        if named not in _ROLES:
            raise InputError(f"{shown(named)} is no role; write system, user or assistant")
        # OpenAI's evals write worked examples as system messages with these names.
        if (name := tidy(fields.get("name"))) in ("example_user", "example_assistant"):
            named = name
        said = next((fields[name] for name in _TEXT_FIELDS if name in fields), None)
        if said is None and _ROLES[named] != "assistant":
            raise _not_a_turn(entry)
        return [(_ROLES[named], _text(said))]
    turns = [(_EXCHANGE_ROLES[n], _text(v)) for n, v in fields.items() if n in _EXCHANGE_ROLES]
    if not turns:
        raise _not_a_turn(entry)
    return sorted(turns, key=lambda turn: turn[0] == "assistant")


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    if any(isinstance(part, dict) and part.get("text") is None for part in parts):
        raise InputError("a message holds an image, a sound or a file; give text only")
    return "\n".join(tidy(part["text"] if isinstance(part, dict) else part) for part in parts)


def _not_a_turn(value: Any) -> InputError:
    return InputError(
        f"{shown(value)} is not a turn of a conversation; give each a role and a content, "
        "or rename a column that holds something else"
    )
