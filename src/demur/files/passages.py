"""The passages of a question file: which column has them, and what a cell of it holds."""

import re
from collections.abc import Callable
from typing import Any

from demur.core.passage import Passage
from demur.files.cells import has_value, is_blank, tidy, unpack
from demur.files.columns import Columns, Role
from demur.files.rows import Row, name_key

# Beside what a search found, ragas and deepeval keep what it should have found.
CONTEXT = Role(
    "the passages",
    "--context-column",
    (
        *("retrieved contexts", "retrieval context", "retrieved context", "retrieval contexts"),
        *("retrieved passages", "retrieved documents", "retrieved docs", "retrieved chunks"),
    ),
    (
        *("context", "contexts", "passages", "passage", "source documents", "knowledge"),
        *("reference contexts", "reference context"),
    ),
)
_LIKE_PASSAGES = re.compile(
    # What is for grading must not reach the model.
    r"^(?!gold|groundtruth|expected|correct)"
    r"(?:.*(?:context|passage|paragraph|document|chunk|evidence|snippet|excerpt|knowledge|retriev"
    r"|article|background|searchresult|(?:docs?|ctxs?|sources|facts|content)$)"
    r"|(?:source|reference)?texts?$|story$|support(?:ing.*)?$|abstract$)"
)
# Where LangChain, LlamaIndex, Haystack and search services keep a passage's text.
_TEXT_FIELDS = ("text", "page_content", "pageContent", "content", "kwargs", "node")
_SOURCE_FIELDS = ("source", "file_name", "title")
# How scripts and spreadsheets write a missing value.
_NOTHING = {"", "null", "none", "nan", "<na>", "n/a", "#n/a"}
_OF_DEEPEVAL = {"context", "retrievalcontext"}
_BARE_BAR = re.compile(r"(?<=[^\s|])\|(?=[^\s|])")


def passages_in(row: Row, column: str | None, read: Callable[[Any], str]) -> tuple[Passage, ...]:
    value = unpack(cell := row.cell(column))
    # deepeval's exports put | between passages. A table has spaces or line ends beside its bars.
    if isinstance(value, str) and "|" in value and name_key(column) in _OF_DEEPEVAL:
        parts = _BARE_BAR.split(value)
        is_deepeval = {"retrievalcontext", "actualoutput"} & set(map(name_key, row.values))
        value = parts if is_deepeval and not any("|" in part for part in parts) else value
    if isinstance(value, dict) and isinstance(inner := _text_of(value), list):
        value = inner
    elif isinstance(value, dict) and value and inner is value:
        value = cell
    return tuple(
        Passage(read(text), **_origin(record))
        for record in (value if isinstance(value, list) else [value])
        if not is_blank(text := _text_of(record)) and tidy(text).lower() not in _NOTHING
    )


def _origin(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {}
    fields = (record["metadata"] if isinstance(record.get("metadata"), dict) else {}) | record
    source = next(filter(None, (tidy(fields.get(name)) for name in _SOURCE_FIELDS)), None)
    page = tidy(fields.get("page"))
    is_page = page.isdecimal() and len(page) < 10
    url = tidy(fields.get("url")) or None
    return {"source": source, "page": int(page) if is_page else None, "url": url}


def _text_of(passage: Any) -> Any:
    if isinstance(passage, dict):
        for field in _TEXT_FIELDS:
            if field in passage:
                return _text_of(passage[field])
    return passage


def choose_context(columns: Columns, given: str | None) -> str | None:
    """The column may hold no passage at all, since a search can find nothing for any question."""
    if given:
        return columns.find(CONTEXT, given)
    named = columns.free(CONTEXT)
    columns.pass_over(CONTEXT, unless=has_value)
    if chosen := columns.find(CONTEXT):
        return chosen
    remedy = "name it with --context-column, or give --context-column none to use no passages"
    columns.refuse_unused(_LIKE_PASSAGES, "passages", remedy)
    # deepeval writes both of its columns, even for an app that makes no search.
    return named[0] if named and set(map(name_key, named)) != _OF_DEEPEVAL else None
