"""Opening a PDF, and telling which of its pages cannot be read."""

import re
import threading
from contextlib import closing, suppress
from itertools import islice
from textwrap import shorten
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium
from pypdfium2 import PdfiumError

from demur.documents.document import LOCKED, Document, Page, UnreadableDocument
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
_REMEDY = "run text recognition (OCR) on it, or add the original"


def read_pdf(data: bytes) -> Document:
    check_unpacked(data)
    with _PDFIUM, closing(_opened(data)) as pdf:
        check_limit(len(pdf), MAX_PAGES, "pages")
        allowance = Allowance()
        read = [_read_page(pdf, index, allowance) for index in range(len(pdf))]
        title, bookmarks = _title(pdf), _bookmarks(pdf)
    if not any(spans for spans, is_lost in read if not is_lost):
        raise UnreadableDocument(f"it is a scan, or has no text that can be read; {_REMEDY}")
    texts = page_texts([spans for spans, _ in read], bookmarks)
    lost = ", ".join(str(number) for number, (_, is_lost) in enumerate(read, 1) if is_lost)
    gap = f"scanned or garbled pages ({shorten(lost, 60)}); {_REMEDY}" if lost else None
    return Document(tuple(Page(text, number) for number, text in enumerate(texts, 1)), title, gap)


def _opened(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except PdfiumError as error:
        if pdfium.FPDF_GetLastError() in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UnreadableDocument(LOCKED) from error
        raise


def _read_page(pdf: Any, index: int, allowance: Allowance) -> tuple[list[Span], bool]:
    """Its text, and whether it is a scan or garbled."""
    with suppress(PdfiumError), closing(pdf[index]) as page, closing(page.get_textpage()) as typed:
        allowance.spend(count := typed.count_chars())
        spans = page_spans(typed.raw, count, page.get_bbox())
        text = "".join(span.text for span in spans)
        if not len(_NO_LETTER.findall(text)) > len(text) / 4 > 5:
            return spans, len(text) < _LONGEST_STAMP and _is_picture(page, 0.8 if text else 0.2)
    return [], True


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
