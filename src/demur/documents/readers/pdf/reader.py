"""Opening a PDF, and telling which of its pages cannot be read."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers.limits import MAX_PAGES, Allowance, check_limit
from demur.documents.readers.markdown import stated_title
from demur.documents.readers.pdf.pages import Bookmarks, bookmark_key, page_texts
from demur.documents.readers.pdf.spans import Span, page_spans
from demur.documents.readers.pdf.streams import check_unpacked

# pdfium is not thread-safe, even between documents. All that it opens is closed under this lock.
_PDFIUM = threading.Lock()
# What a font gives when the file does not say which letters its shapes are.
_NO_LETTER = re.compile(r"[\x00-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
# A scanner's stamp or a page number may be real text on a page that is otherwise a picture.
_LONGEST_STAMP = 50


def read_pdf(data: bytes) -> Document:
    check_unpacked(data)
    spans: list[list[Span]] = []
    scans, garbled, allowance = [], [], Allowance()
    with _PDFIUM, closing(_opened(data)) as pdf:
        check_limit(len(pdf), MAX_PAGES, "pages")
        for number in range(1, len(pdf) + 1):
            try:
                found, is_scan = _read_page(pdf, number - 1, allowance)
            except pypdfium2.PdfiumError:
                found, is_scan = None, False
            spans.append(found or [])
            scans += [number] * is_scan
            garbled += [number] * (found is None)
        title, bookmarks = _title(pdf), _bookmarks(pdf)
    stamped = set(scans)
    if not any(page for number, page in enumerate(spans, 1) if number not in stamped):
        cause = "it is a scan" if scans else "it has no text that can be read"
        raise UnreadableDocument(f"{cause}; run text recognition (OCR) on it, or add the original")
    pages = (Page(text, number) for number, text in enumerate(page_texts(spans, bookmarks), 1))
    gaps = [*_gap(scans, "is a scan", "are scans"), *_gap(garbled, "is garbled", "are garbled")]
    return Document(tuple(pages), title, ", and ".join(gaps) or None)


def _opened(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if pdfium.FPDF_GetLastError() in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            locked = "it is locked with a password; save a copy without one"
            raise UnreadableDocument(locked) from error
        raise


def _read_page(pdf: Any, index: int, allowance: Allowance) -> tuple[list[Span] | None, bool]:
    """Its text, or None if that is garbled, and whether it is a scan."""
    with closing(pdf[index]) as page, closing(page.get_textpage()) as text_page:
        allowance.spend(count := text_page.count_chars())
        spans = page_spans(text_page.raw, count, page.get_bbox())
        text = "".join(span.text for span in spans)
        if len(_NO_LETTER.findall(text)) > len(text) / 4 > 5:
            return None, False
        return spans, len(text) < _LONGEST_STAMP and _is_picture(page, 0.8 if text else 0.2)


def _is_picture(page: Any, share: float) -> bool:
    """Images cover that share of it, or its letters were turned into a mass of outlines."""
    drawn = list(islice(page.get_objects(max_depth=3), 500))
    boxes = [one.get_bounds() for one in drawn if one.type == pdfium.FPDF_PAGEOBJ_IMAGE]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > share * page.get_width() * page.get_height()) or len(drawn) == 500


def _title(pdf: Any) -> str | None:
    try:
        return stated_title(pdf.get_metadata_value("Title"))
    except UnicodeError:
        return None


def _bookmarks(pdf: Any) -> list[Bookmarks]:
    pages: list[Bookmarks] = [{} for _ in range(len(pdf))]
    for mark in islice(pdf.get_toc(), 5 * MAX_PAGES):
        index = place.get_index() if (place := mark.get_dest()) else None
        with suppress(UnicodeError):
            if index is not None and index < len(pages) and (key := bookmark_key(mark.get_title())):
                pages[index].setdefault(key, mark.level + 1)
    return pages


def _gap(numbers: list[int], one_is: str, several_are: str) -> Iterator[str]:
    if len(numbers) == 1:
        yield f"page {numbers[0]} {one_is}"
    elif numbers:
        *first, last = numbers if len(numbers) < 9 else [*numbers[:6], f"{len(numbers) - 6} more"]
        yield f"pages {', '.join(map(str, first))} and {last} {several_are}"
