"""What a cell means: a text, several texts, a number or a verdict."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from demur.errors import InputError
from demur.files.rows import Row, Table, shown
from demur.files.storable import storable

# Python's parser needs hundreds of bytes for each character of a long list.
MAX_LITERAL_CHARACTERS = 3_000_000

_VERDICTS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "right", "correct"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "wrong", "incorrect"], False),
    # A spreadsheet saves TRUE and FALSE in its own language.
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "✓", "✔"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar", "✗", "✘"], False),
}
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*+)(?:(?!\2)[.,](\d+))?")
# A lone comma before three digits may be a decimal or a thousands mark. A lone point is a decimal.
_ONE_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
# NumPy prints a list without commas, and Python would join its texts into one.
_NUMPY_LIST = re.compile(rf"\[\s*+{_QUOTED}(?:\s++{_QUOTED})++\s*+\]")
_SHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")


def refuse_sheet_errors(*texts: str) -> None:
    for text in filter(_SHEET_ERROR.fullmatch, texts):
        raise InputError(f"{text} is a spreadsheet's error; correct the cell's formula")


def is_blank(value: Any) -> bool:
    """NaN is how data frames store a missing value."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value != value or value == [] or value == {}


def has_value(value: Any) -> bool:
    """An empty list is one: it says that a search found nothing, or that no span is wrong."""
    return value == [] or not is_blank(value)


def as_text(value: Any) -> str:
    """A value as a person would type it: 7 and not 7.0, a date with no midnight after it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple | dict):
        return json.dumps(as_json(value), ensure_ascii=False)
    return str(value)


def as_json(value: Any) -> Any:
    """A value that strict JSON can hold."""
    if isinstance(value, dict):
        return {as_text(key): as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(inner) for inner in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else as_text(value) or None
    return value if value is None or isinstance(value, str | int) else as_text(value)


def tidy(value: Any) -> str:
    """Text without what only records where it was typed: line ends, accent forms, outer spaces."""
    text = as_text(value).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


def unpack(value: Any) -> Any:
    """The list or mapping that a cell spells in JSON or Python, or else the cell as it is."""
    if not isinstance(value, str):
        return value
    text = value.replace("\0", "").strip()
    if text[:1] + text[-1:] not in ("[]", "{}") or len(text) > MAX_LITERAL_CHARACTERS:
        return value
    text = text.replace("\xa0", " ")
    if _NUMPY_LIST.fullmatch(text):
        text = f"[{','.join(re.findall(_QUOTED, text))}]"
    for parse in (json.loads, _python_value):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(text)
            return storable(as_json(parsed)) if isinstance(parsed, list | dict) else value
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
            continue
    return value


def _python_value(text: str) -> Any:
    return ast.literal_eval(_PrintedObjects().visit(ast.parse(text, mode="eval")))


class _PrintedObjects(ast.NodeTransformer):
    """Reads the arrays, documents and messages that pandas prints into a cell. Nothing is run."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name == "array" and node.args:
            return node.args[0]
        if node.args or not name.endswith(("Document", "Message")):
            return node
        fields = {keyword.arg: keyword.value for keyword in node.keywords}
        if name.endswith("Message"):
            fields.setdefault("role", ast.Constant(name.removesuffix("Message")))
        return ast.Dict([ast.Constant(field) for field in fields], list(fields.values()))


def split_text(text: str, separator: str) -> list[str]:
    """Split a text, unless the separator is part of a formula such as |x| or P(A|B)."""
    parts = [part.strip() for part in text.split(separator)]
    whole = all(part and part.count("(") == part.count(")") for part in parts)
    return parts if whole else [text]


def as_texts(value: Any) -> tuple[str, ...]:
    """The aliases of an answer: a list, a list spelled in a cell, or texts with | between them."""
    inner = unpack(value)
    if isinstance(inner, dict) and ("value" in inner or "aliases" in inner or "text" in inner):
        # TriviaQA's layout, and SQuAD's.
        parts = [inner.get(key) for key in ("value", "text", "aliases")]
        inner = [one for part in parts for one in (part if isinstance(part, list) else [part])]
    elif isinstance(value, str) and not (
        # [0, 1] is one answer, an interval, and splitting it would pass "1" as right.
        isinstance(inner, list) and (not inner or any(isinstance(one, str) for one in inner))
    ):
        inner = split_text(value, "|")
    listed = inner if isinstance(inner, list | tuple) else [inner]
    texts = (tidy(one.get("text", one) if isinstance(one, dict) else one) for one in listed)
    return tuple(dict.fromkeys(filter(None, texts)))


def verdict_in(value: Any) -> bool | None:
    """None for any cell that is not a verdict."""
    return _VERDICTS.get(as_text(value).strip().lower())


def as_bool(table: Table, row: Row, column: str) -> bool | None:
    """A verdict, or None for a blank cell."""
    value = row.values[column]
    if (verdict := verdict_in(value)) is None and as_text(value).strip():
        raise InputError(
            f"{table.where(row, column)}: {shown(value)} is not a verdict; write true or false"
        )
    return verdict


def as_number(table: Table, row: Row, column: str) -> float:
    """A finite number. It may have a decimal comma, thousands marks or a percent sign."""
    text = unicodedata.normalize("NFKC", as_text(row.values[column])).strip().replace("−", "-")
    digits, problem = text.removesuffix("%").rstrip(), "is not a number"
    if not _ONE_MARK.fullmatch(digits) and (grouped := _GROUPED.fullmatch(digits)):
        digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    if _ONE_MARK.fullmatch(text) and "," in text:
        problem = f"could be {text.replace(',', '')} or {text.replace(',', '.')}"
    else:
        with suppress(ArithmeticError, ValueError):
            # Exact, so that 57% is the same number as 0.57.
            number = float(Decimal(digits.replace(",", ".")) / (100 if text.endswith("%") else 1))
            if math.isfinite(number):
                return number
    found = f"{shown(text)} {problem}" if text else "the cell is empty"
    raise InputError(f"{table.where(row, column)}: {found}; write a number, or remove the row")
