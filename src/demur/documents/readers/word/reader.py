"""The text of a Word file, in the order in which it is read, with tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.parser import parse_xml
from lxml import etree

from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers import markdown
from demur.documents.readers.limits import (
    MAX_COLUMNS,
    MAX_MARKUP_BYTES,
    TAGS,
    TAGS_PER_BYTE,
    Allowance,
    check_limit,
)
from demur.documents.readers.tables import Row, table_by_page
from demur.documents.readers.word.lists import Lists
from demur.documents.readers.word.pages import page_marks
from demur.documents.readers.word.styles import Styles, W, as_int, is_on, style_of, value

_OLE_CONTAINER = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_LINK_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# "Fallback" is a second copy of a text box, for older programs.
_NOT_SHOWN = {"pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback", "rt"}
# The text of one paragraph or cell, by the page that each part of it is on.
_Paged = dict[int | None, str]


def read_word(data: bytes) -> Document:
    if data.startswith(_OLE_CONTAINER):
        if "WordDocument".encode("utf-16-le") in data and _ENCRYPTED not in data:
            raise UnreadableDocument("it is in Word's old .doc format; save it again as .docx")
        raise UnreadableDocument("it is locked with a password; save a copy without one")
    opened = docx.Document(_without_media(data))
    reader = _Reader(opened)
    pages = [Page(markdown.joined(blocks), number) for number, blocks in reader.pages.items()]
    if not (pages := [page for page in pages if page.text]) and opened.inline_shapes:
        raise UnreadableDocument("it has pictures and no text; run text recognition (OCR) on it")
    title = reader.title or markdown.stated_title(opened.core_properties.title)
    gap = "a part that was pasted in from another format is not read" if reader.has_insert else None
    return Document(tuple(pages) or (Page(""),), title, gap)


def _without_media(data: bytes) -> io.BytesIO:
    """python-docx would unpack every picture, and trust each part to be as small as it claims."""
    slim, tags, allowance = io.BytesIO(), 0, Allowance()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(slim, "w") as copy:
        parts = {part.filename: part for part in archive.infolist()}
        sizes = {name: parts[name].file_size for name in parts if name.endswith((".xml", ".rels"))}
        check_limit(sum(sizes.values()), MAX_MARKUP_BYTES, "bytes of XML once unpacked")
        check_limit(len(parts), 20_000, "parts")
        for name, part in parts.items():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("Word uses no other compression")
            with archive.open(part) as content:
                copy.writestr(name, xml := content.read(sizes.get(name, 0)))
            tags += xml.count(b"<")
            allowance.spend(cells=xml.count(b"</w:tc>"))
    check_limit(tags, max(TAGS, TAGS_PER_BYTE * len(data)), "XML tags, the limit for its size")
    return slim


def _related(source: Any, kind: str) -> Any:
    """The XML of a part, such as the footnotes, or an empty element."""
    for relation in source.rels.values():
        if relation.reltype.endswith(f"/{kind}") and not relation.is_external:
            return parse_xml(relation.target_part.blob)
    return etree.Element("absent")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _shown(parent: Any, *names: str) -> Iterator[Any]:
    """The nearest elements of these names, through content controls and tracked insertions."""
    for element in parent:
        if (name := _name(element)) in names:
            yield element
        elif name not in _NOT_SHOWN and not _is_placeholder(element):
            yield from _shown(element, *names)


def _is_placeholder(element: Any) -> bool:
    return element.tag == f"{W}sdt" and is_on(value(element, "sdtPr", "showingPlcHdr"))


class _Reader:
    def __init__(self, opened: Any) -> None:
        self.title: str | None = None
        self.pages: dict[int | None, list[str]] = {}
        part, body = opened.part, opened.element.body
        self.has_insert = body.find(f".//{W}altChunk") is not None
        self._allowance = Allowance()
        self._styles = Styles(_related(part, "styles"))
        self._lists = Lists(_related(part, "numbering"), self._styles)
        self._links = {key: one.target_ref for key, one in part.rels.items() if one.is_external}
        self._notes = {
            (f"{kind}Reference", note.get(f"{W}id")): note
            for kind in ("footnote", "endnote")
            for note in _related(part, f"{kind}s")
        }
        self._notes_met = 0
        # Text boxes and notes, which follow the paragraph or table that holds them.
        self._asides: list[tuple[int | None, str, Any]] = []
        stated = {_name(one): one.text for one in _related(part.package, "extended-properties")}
        self._marks = page_marks(body, self._styles, stated)
        self._page = self._marks[body]
        self._blocks(body)
        # Endnotes have no page, and come last.
        self.pages[None] = self.pages.pop(None, [])

    def _blocks(self, parent: Any) -> None:
        for element in _shown(parent, "p", "tbl"):
            if _name(element) == "p":
                self._paragraph(element)
            else:
                self._table(element)
            self._add_asides()

    def _add_asides(self) -> None:
        asides, page_before, links = self._asides, self._page, self._links
        self._asides = []
        for page, mark, aside in asides:
            # A note's links have ids of their own, which mean other addresses in the body.
            self._page, self._links = page, {} if mark else links
            if mark:
                self._add(page, markdown.literal(" ".join([mark, *self._cell(aside).values()])))
            else:
                self._blocks(aside)
        self._page, self._links = page_before, links

    def _add(self, page: int | None, block: str) -> None:
        self.pages.setdefault(page, []).append(block)

    def _paragraph(self, paragraph: Any) -> None:
        style = (self._styles.of_style(style_of(paragraph), "name") or "").lower()
        depth, marker, parts = self._item(paragraph)
        if re.fullmatch(r"toc \d", style):
            return  # a table of contents would be found in place of the section itself
        level = as_int(self._styles.of_paragraph(paragraph, "outlineLvl"), 9) + 1
        if named := re.fullmatch(r"heading (\d)|title", style):
            level = int(named[1] or 1) or 1
        for page, text in parts.items():
            if style == "title":
                self.title = self.title or markdown.stated_title(text)
            # Contracts give whole clauses a heading's style, to have them numbered.
            if level < 10 and len(text) < 200:
                block = markdown.heading(level, f"{marker.strip('-')} {text}")
            elif marker:
                block = "   " * depth + markdown.paragraph(f"{marker} {text}")
            elif re.fullmatch(r"[^*_.!?\n|]{2,80}", text) and self._is_bold(paragraph):
                block = f"**{markdown.one_line(text)}**"
            else:
                block = markdown.paragraph(text)
            self._add(page, block)
            marker = ""

    def _item(self, paragraph: Any) -> tuple[int, str, _Paged]:
        self._page = self._marks.get(paragraph, self._page)
        pieces: dict[int | None, list[str]] = {}
        for text in self._running_text(paragraph, style_of(paragraph)):
            self._allowance.spend(len(text))
            pieces.setdefault(self._page, []).append(text)
        parts = {page: text for page in pieces if (text := "".join(pieces[page]).strip())}
        is_gone = any(
            value(paragraph, "pPr", "rPr", how) is not None for how in ("del", "moveFrom")
        )
        depth, marker = (0, "") if is_gone and not parts else self._lists.marker(paragraph)
        self._allowance.spend(len(marker))
        return depth, marker, parts

    def _running_text(self, parent: Any, style: str | None) -> Iterator[str]:
        was_raised = False
        for element in _shown(parent, "r", "hyperlink"):
            if _name(element) == "hyperlink":
                text = "".join(self._running_text(element, style))
                yield markdown.link(text, self._links.get(element.get(_LINK_ID), ""))
                continue
            is_hidden = any(
                is_on(self._styles.of_run(element, style, how))
                for how in ("vanish", "strike", "dstrike")
            )
            is_raised = self._styles.of_run(element, style, "vertAlign") == "superscript"
            for child in element:
                self._page = self._marks.get(child, self._page)
                if not is_hidden and (text := self._piece(child)):
                    yield markdown.superscript(text) if is_raised and not was_raised else text
                    was_raised = is_raised

    def _piece(self, element: Any) -> str:
        if (name := _name(element)) == "t":
            return element.text or ""
        if (note := self._notes.pop((name, element.get(f"{W}id")), None)) is not None:
            self._notes_met += 1
            mark = f"[^{self._notes_met}]"
            self._asides.append((self._page if name == "footnoteReference" else None, mark, note))
            return mark
        if name == "ruby":
            return "".join(one.text or "" for one in _shown(element, "t"))
        self._asides += [(self._page, "", box) for box in _shown(element, "txbxContent")]
        return _CHARACTERS.get(name, "")

    def _is_bold(self, element: Any) -> bool:
        return all(
            is_on(self._styles.of_run(run, style, "b"))
            for paragraph, style in ((one, style_of(one)) for one in element.iter(f"{W}p"))
            for run in _shown(paragraph, "r")
            if (run.findtext(f"{W}t") or "").strip()
        )

    def _table(self, element: Any) -> None:
        rows = [(row, list(_shown(row, "tc"))) for row in _shown(element, "tr")]
        frames = sum(next(row.iter(f"{W}tbl"), None) is not None for row, _ in rows)
        if sum(len(cells) > 1 for _, cells in rows) < 2 or frames > len(rows) / 2:
            # It only draws a box, or sets text side by side.
            for cell in (cell for _, cells in rows for cell in cells):
                self._blocks(cell)
            return
        for page, part in table_by_page(list(self._rows(rows)), self._allowance).items():
            self._add(page, part)

    def _rows(self, rows: list[tuple[Any, list[Any]]]) -> Iterator[Row]:
        above: list[str] = []
        filled = Allowance()
        for at, (row, cells) in enumerate(rows):
            parts: list[_Paged] = [{}] * min(as_int(value(row, "trPr", "gridBefore")), MAX_COLUMNS)
            for cell in cells:
                text = self._cell(cell)
                if value(cell, "tcPr", "vMerge") in ("", "continue") and len(parts) < len(above):
                    text = {self._page: above[len(parts)]}
                across = as_int(value(cell, "tcPr", "gridSpan")) or 1
                check_limit(len(parts) + across, MAX_COLUMNS, "columns in a table")
                parts += [text] * across
            filled.spend(cells=len(parts))
            above = [next(iter(part.values()), "") for part in parts]
            is_header = is_on(value(row, "trPr", "tblHeader")) or (at < 2 and self._is_bold(row))
            for page in dict.fromkeys(page for part in parts for page in part):
                # A row that runs on to the next page is named there again by its first cell.
                texts = [parts[0].get(page, above[0]), *(part.get(page, "") for part in parts[1:])]
                yield Row(texts, is_header or None, page)

    def _cell(self, cell: Any) -> _Paged:
        """As running text, with any table inside it row after row."""
        pieces: dict[int | None, list[str]] = {}
        for element in _shown(cell, "p", "tbl", "tr", "tc"):
            if _name(element) == "p":
                _, marker, parts = self._item(element)
            else:
                marker, parts = "", self._cell(element)
            for page, text in (parts or {self._page: ""}).items():
                pieces.setdefault(page, []).append(f"{marker} {text}".strip() if text else "")
                marker = ""
        between = {"tbl": "; ", "tr": ", "}.get(_name(cell), "\n")
        return {page: between.join(texts) for page, texts in pieces.items() if any(texts)}
