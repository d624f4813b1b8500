"""The pages that a labelled file names as holding a question's answer."""

import re
from itertools import product
from typing import Any

from demur.files.cells import as_texts, unpack
from demur.files.columns import Columns, Role

_RIGHT = ("gold", "golden", "expected", "relevant", "correct", "reference", "ground truth")
_PLACE = ("source", "file", "file name", "url", "doc", "doc id", "document", "document id", "page")
_SOURCES = Role(
    "the pages that hold the answer",
    None,
    ("gold sources", "gold source"),
    tuple(map(" ".join, product(_RIGHT, _PLACE, ("s", "")))),
)
# A file's own name may hold a comma, so one parts names only after an ending.
_BETWEEN_NAMES = re.compile(r"(?i)(?:(?<=\.md)|(?<=\.(?:txt|pdf|htm))|(?<=\.(?:html|docx)))[,;]|; ")
_MAX_WORDS = 15


def choose_gold_sources(columns: Columns) -> str | None:
    columns.pass_over(_SOURCES, unless=source_names)
    return columns.find(_SOURCES)


def source_names(cell: Any) -> tuple[str, ...]:
    value = unpack(cell)
    texts = [
        text
        for one in (value if isinstance(value, list) else [cell])
        for text in as_texts(one.get("source") or one.get("url") if isinstance(one, dict) else one)
    ]
    # Such a column may as well hold the passages themselves, or page numbers.
    lines = [line.strip() for text in texts for line in text.splitlines()]
    if any(line.endswith((".", "。", "!")) for line in lines):
        return ()
    names = [name.strip() for line in lines for name in _BETWEEN_NAMES.split(line)]
    if any(len(name.split()) > _MAX_WORDS for name in names):
        return ()
    return tuple(dict.fromkeys(name for name in names if name and not name.isdigit()))
