"""Web pages: what a browser would show of their content."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from lxml import etree

from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers import markdown
from demur.documents.readers.limits import MAX_CELLS, MAX_MARKUP_BYTES, Allowance, check_limit
from demur.documents.readers.numbering import spelled
from demur.documents.readers.tables import MAX_COLUMNS, Row, table_parts
from demur.documents.readers.text import decoded

_CHARSET = re.compile(
    rb"""<(?:meta\s[^<>]*?charset|\?xml[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.I
)
# Browsers read each of these as the larger set, and pages rely on it.
_SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}
_NOT_CONTENT = re.compile(
    "title|script|style|nav|template|noscript|svg|iframe|object|audio|video|select|del|s|strike|rt"
)
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|center|d[dlt]|details|div|fieldset|figcaption"
    "|figure|footer|form|h[1-6r]|header|legend|li|main|[ou]l|p|pre|section|summary|table|t[dhr]"
)
_CELL = re.compile(r"<[tT][dhDH][\s>]")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all", re.I)
_LIST_TYPES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_MOST_NESTED = 200
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")


class _Block(str):
    """Finished Markdown, among the pieces of running text."""


def read_html(data: bytes) -> Document:
    check_limit(len(data), MAX_MARKUP_BYTES, "bytes of HTML")
    try:
        text = decoded(data, _declared_encoding(data))
    except UnicodeError as error:
        raise UnreadableDocument(
            "it is not in the encoding that it declares; correct its charset"
        ) from error
    # Before the tree is built, which takes far longer.
    check_limit(_CELL.subn("", text, MAX_CELLS + 1)[1], MAX_CELLS, "table cells")
    # The parser drops what follows these end tags, and a browser does not.
    text = re.sub(r"(?i)</(?:body|html)\s*+>", "", text)
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True
    )
    if (root := etree.fromstring(text.encode() or b" ", parser)) is None:
        return Document((Page(""),))
    title = markdown.stated_title(root.findtext("head/title"))
    _prune(root)
    return Document((Page(markdown.joined(_blocks(root, Allowance()))),), title)


def _declared_encoding(data: bytes) -> str | None:
    if not data.startswith(codecs.BOM_UTF8) and (declared := _CHARSET.search(data, 0, 4096)):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(declared[1].decode()).name
            # A page that says UTF-16 in ASCII has been saved again since.
            if b"<p>".decode(name) == "<p>":
                return _SUPERSETS.get(name, name)
    return None


def _prune(element: Any, depth: int = 0) -> None:
    check_limit(depth, _MOST_NESTED, "levels of nested markup")
    for child in element:
        if not _is_content(child):
            child.clear(keep_tail=True)
        _prune(child, depth + 1)


def _is_content(element: Any) -> bool:
    return element.tag == "body" or not (
        _NOT_CONTENT.fullmatch(element.tag)
        or element.get("hidden") not in (None, "until-found")
        or element.get("aria-hidden") == "true"
        or element.get("role") in ("navigation", "search")
        or _HIDING_STYLE.search(element.get("style", ""))
        or (element.get("href", "").startswith("#") and element.text in ("¶", "#", "§", "🔗"))
    )


def _blocks(element: Any, allowance: Allowance) -> list[str]:
    blocks: list[str] = []
    for kind, run in groupby(_pieces(element, allowance), type):
        texts = list(run)
        blocks += texts if kind is _Block else map(markdown.paragraph, "".join(texts).split("\n\n"))
    return [block for block in blocks if block]


def _pieces(element: Any, allowance: Allowance) -> Iterator[str]:
    yield _flowing(element.text)
    number = _number(element, "start", 1)
    for child in element:
        if child.tag == "li":
            number = _number(child, "value", number)
            kind = _LIST_TYPES.get(element.get("type"), "decimal")
            marker = f"{spelled(number, kind)}." if element.tag == "ol" else "-"
            item = markdown.joined(_blocks(child, allowance))
            allowance.spend(item.count("\n") * (len(marker) + 1))
            indented = re.sub(r"\n(?=.)", "\n" + " " * (len(marker) + 1), item)
            # After a marker, a heading, a fence or a table would not be seen as one.
            is_plain = item and not item.startswith(("#", "```", "|"))
            yield _Block(f"{marker} {indented}" if is_plain else item)
            number += 1
        elif child.tag in _HEADINGS:
            yield _Block(markdown.heading(int(child.tag[1]), _text(child, links=False)))
        elif child.tag == "pre":
            yield _Block(markdown.code("".join(_verbatim(child))))
        elif child.tag == "dt" and (term := markdown.literal(_text(child))):
            yield _Block(term if term.endswith((":", "?", ".")) else f"{term}:")
        elif child.tag == "table" and _holds_data(child):
            yield from (_Block(markdown.literal(_text(one))) for one in child.findall("caption"))
            yield from (_Block(part) for _, part in table_parts(_rows(child), allowance))
        elif _BLOCK.fullmatch(child.tag):
            yield from map(_Block, ["", *_blocks(child, allowance)])
        elif child.tag in ("br", "img", "sup") or (child.tag == "a" and not _has_blocks(child)):
            yield _text(child)
        else:
            yield from _pieces(child, allowance)
        yield _flowing(child.tail)


def _text(element: Any, links: bool = True) -> str:
    """All of it as running text, as a cell or a heading needs."""
    if element.tag == "br":
        return "\n"
    if element.tag == "img":
        return f" {alt} " if (alt := _flowing(element.get("alt"))) else ""
    text = _flowing(element.text)
    text += "".join([_text(child, links) + _flowing(child.tail) for child in element])
    if element.tag == "a" and links:
        return markdown.link(text, element.get("href", "").strip())
    if element.tag == "sup":
        return markdown.superscript(text)
    if element.tag in ("li", "tr") and element.getnext() is not None:
        return f" {text.rstrip()}; " if text.rstrip()[-1:].isalnum() else f" {text} "
    return f" {text} " if _BLOCK.fullmatch(element.tag) else text


def _verbatim(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        yield from _verbatim(child)
        yield "\n" * (child.tag in ("br", "div")) + (child.tail or "")


def _flowing(text: str | None) -> str:
    return (text or "").replace("\n", " ")


def _has_blocks(element: Any) -> bool:
    return any(_BLOCK.fullmatch(child.tag) for child in element)


def _number(element: Any, attribute: str, default: int) -> int:
    found = re.match(r"\s*(\d{1,9})", element.get(attribute, ""))
    return int(found[1]) if found else default


def _cells_by_row(element: Any) -> list[list[Any]]:
    paths = "thead/tr", "tr", "tbody/tr", "tfoot/tr"
    return [list(row.iterchildren("td", "th")) for path in paths for row in element.iterfind(path)]


def _holds_data(element: Any) -> bool:
    """Not so of a table that only lays out a page."""
    rows = _cells_by_row(element)
    if element.get("role") in ("presentation", "none") or len(rows) < 2 or max(map(len, rows)) < 2:
        return False
    is_headed = any(cell.tag == "th" for cell in rows[0])
    return is_headed or next(element.iterdescendants("table", *_HEADINGS[:3]), None) is None


def _rows(element: Any) -> Iterator[Row]:
    rows = _cells_by_row(element)
    # Pages give a huge span to mean "all the rest", so the last cell of a row widens nothing.
    width = 1 + max(sum(_number(cell, "colspan", 1) for cell in cells[:-1]) for cells in rows)
    # By column: a cell's text, and the row before which that cell ends.
    covered: dict[int, tuple[str, int]] = {}
    for at, cells in enumerate(rows):
        column, covered = 0, {place: one for place, one in covered.items() if one[1] > at}
        for cell in cells:
            while column in covered:
                column += 1
            across = min(_number(cell, "colspan", 1) or 1, width)
            check_limit(column + across, MAX_COLUMNS, "columns in a table")
            end = at + (_number(cell, "rowspan", 1) or len(rows))
            covered |= dict.fromkeys(range(column, column + across), (_text(cell), end))
        texts = [covered.get(place, ("", 0))[0] for place in range(max(covered, default=-1) + 1)]
        yield Row(texts, _is_header(cells))


def _is_header(cells: list[Any]) -> bool | None:
    filled = [cell for cell in cells if "".join(cell.itertext()).strip()]
    marked = [
        cell.tag == "th"
        or cell.getparent().getparent().tag == "thead"
        or not cell.xpath(".//text()[normalize-space()][not(ancestor::b or ancestor::strong)]")
        for cell in filled
    ]
    return all(marked) if any(marked) else None
