"""The passages of a question file: which column has them, and what a cell of it holds."""

import logging
import re
from collections.abc import Collection, Iterator
from typing import Any

from demur.core.passage import Passage
from demur.files.cells import as_text, is_blank, tidy, unpack
from demur.files.rows import Row, Table, name_key, shown

log = logging.getLogger(__name__)

# What a search found comes before what it should have found, as it does in service.
CONTEXT = (
    *("retrieved contexts", "retrieval context", "retrieved context", "retrieval contexts"),
    *("context", "contexts", "passages", "passage"),
    *("retrieved passages", "retrieved documents", "retrieved docs", "retrieved chunks"),
    *("source documents", "knowledge", "reference contexts", "reference context"),
)
_LIKE_PASSAGES = re.compile(
    r"context|passage|paragraph|document|chunk|evidence|snippet|excerpt|knowledge|retriev|article"
    r"|background|searchresult|docs?$|ctxs?$|sources$|facts$|content$|^(?:source|reference)?texts?$"
    r"|^story$|^support|^abstract$"
)
# Where LangChain, LlamaIndex, Haystack and search services keep a passage's text.
_TEXT_FIELDS = ("text", "page_content", "pageContent", "content", "kwargs", "node")
_SOURCE_FIELDS = ("source", "file_name", "title")
# How scripts and spreadsheets write a missing value.
_NOTHING = {"", "null", "none", "nan", "<na>", "n/a", "#n/a"}
_BARE_BAR = re.compile(r"(?<=[^\s|])\|(?=[^\s|])")


def passages_in(cell: Any, *, joined_by_bars: bool = False) -> tuple[str, ...]:
    found = ((tidy(text), _origin(record)) for text, record in _passages(cell, joined_by_bars))
    return tuple(Passage(text, **origin) if origin else text for text, origin in found)


def cited_passages_in(cell: Any, *, joined_by_bars: bool) -> tuple[Passage, ...]:
    """Not tidied, so that a citation's offsets count into the text as the file has it."""
    found = _passages(cell, joined_by_bars)
    return tuple(Passage(as_text(text), **_origin(record)) for text, record in found)


def _origin(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {}
    fields = (record["metadata"] if isinstance(record.get("metadata"), dict) else {}) | record
    source = next(filter(None, (tidy(fields.get(name)) for name in _SOURCE_FIELDS)), None)
    page = tidy(fields.get("page"))
    is_page = page.isdecimal() and len(page) < 10
    url = tidy(fields.get("url")) or None
    return {"source": source, "page": int(page) if is_page else None, "url": url}


def _passages(cell: Any, joined_by_bars: bool) -> list[tuple[Any, Any]]:
    """Each text, with the record that held it."""
    value = unpack(cell)
    # A table has spaces or line ends beside its bars, and stays whole.
    if joined_by_bars and isinstance(value, str):
        parts = _BARE_BAR.split(value)
        value = value if any("|" in part for part in parts) else parts
    if isinstance(value, dict) and isinstance(inner := _text_of(value), list):
        value = inner
    elif isinstance(value, dict) and value and inner is value:
        value = cell
    records = value if isinstance(value, list) else [value]
    found = ((_text_of(record), record) for record in records)
    return [one for one in found if not is_blank(one[0]) and _is_text(tidy(one[0]))]


def _is_text(text: str) -> bool:
    return len(text) > 4 or text.lower() not in _NOTHING


def _text_of(passage: Any) -> Any:
    if isinstance(passage, dict):
        for field in _TEXT_FIELDS:
            if field in passage:
                return _text_of(passage[field])
    return passage


def joins_with_bars(table: Table, column: str | None) -> bool:
    """deepeval's exports put | between passages."""
    is_deepeval = bool(table.find_all("retrieval context", "actual output"))
    return is_deepeval and name_key(column) in ("context", "retrievalcontext")


def choose_context(
    table: Table,
    given: str | None,
    taken: Collection[str | None],
    without: str = "the model answers from memory",
) -> str | None:
    """The first column that is in use, though it may hold no passage. Warns of those left."""
    free = [column for column in table.columns if column not in taken]
    named = [given] if given else [one for one in table.find_all(*CONTEXT) if one in free]
    # What is only for grading must not reach the model.
    others = [] if given else [one for one in free if not name_key(one).startswith("gold")]
    alike = [one for one in others if _LIKE_PASSAGES.search(name_key(one))]

    def has_passages(row: Row, column: str) -> bool:
        cell = row.values[column]
        return cell == [] or not is_blank(cell) if column in named else _has_prose(unpack(cell))

    filled = table.first_rows({*named, *alike}, has_passages)
    chosen = next((table.require(column) for column in named if column in filled), None)
    # deepeval writes both of its columns, even for an app that makes no search.
    if not chosen and (given or len(table.find_all("context", "retrieval context")) < 2):
        chosen = next(iter(named), None)
    instead = f"the passages come from {shown(chosen)}" if chosen else without
    if unused := [column for column in free if column in filled and column != chosen]:
        log.warning(
            "%s: no passage is taken from %s, and %s; --context-column chooses",
            *(table.name, _or(unused), instead),
        )
    return chosen


def _or(columns: list[str]) -> str:
    return " or ".join(map(shown, columns))


def _has_prose(value: Any) -> bool:
    """Scores, ids and file names are not. Some scripts put no spaces between words."""
    return any(
        len(text.split(maxsplit=2)) > 2 or (len(text) > 8 and not text.isascii())
        for text in _texts(value)
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
