"""From a tool's result to passages. JSON becomes lines that a verifier and a reviewer can read."""

import ast
import json
from collections.abc import Iterator
from typing import Any

from demur.core.passage import Passage
from demur.gateway.protocols.base import text_of

_TEXT = ("text", "content", "page_content", "snippet", "body")
_SOURCE = ("source", "file_name", "filename")
# A search engine repeats what it was asked, which would make the question its own source.
_ECHOES = ("query", "question", "q", "search_query")
_LONGEST_NAME = 80
_LONGEST_LITERAL = 200_000


def passages_from(result: str, question: str) -> list[str]:
    for quoted in (f'"{question}"', f"'{question}'", f"“{question}”"):
        result = result.replace(quoted, quoted[0] + quoted[-1])
    try:
        passages = list(_records(_parsed(result.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        passages = [result.strip()]
    return [passage for passage in passages if passage.strip()]


def _parsed(result: str) -> Any:
    # The Agents SDK sends a list as Python prints it.
    if result.startswith(("['", "[{'", "{'")) and len(result) <= _LONGEST_LITERAL:
        result = json.dumps(ast.literal_eval(result))
    # Numbers stay as they were written.
    return json.loads(result, parse_int=str, parse_float=str)


def _records(value: Any) -> Iterator[str]:
    """Each item of a list of records is a passage."""
    if isinstance(value, list):
        for item in value:
            yield from _records(item)
    elif isinstance(value, dict):
        listed: list[Any] = []
        fields = list(_fields(value, "", listed))
        yield _passage(fields)
        yield from _records(listed)
    elif value is not None:
        yield _written(value)


def _fields(record: dict[str, Any], parent: str, listed: list[Any]) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        name = key[:_LONGEST_NAME]
        if name.lower() in _ECHOES or value in (None, "", []):
            continue
        if isinstance(value, dict):
            yield from _fields(value, "" if name == "metadata" else name, listed)
        elif isinstance(value, list) and any(isinstance(one, dict | list) for one in value):
            listed.append(value)
        elif isinstance(value, list):
            yield from ((name, _written(one)) for one in value)
        else:
            yield f"{parent} {name}".strip(), _written(value)


def _passage(fields: list[tuple[str, str]]) -> Passage:
    named = dict(fields)
    lines = [
        value if name in _TEXT else f"{text_of(name).replace('_', ' ')}: {value}"
        for name, value in fields
    ]
    source = next(filter(None, map(named.get, (*_SOURCE, "title"))), None)
    return Passage("\n".join(lines), source, url=named.get("url"))


def _written(value: object) -> str:
    return text_of(value) if isinstance(value, str) else json.dumps(value)
