"""A file that would exhaust or crash its reader is left out, and the process lives."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from demur.documents.document import NotReadNow, UnreadableDocument
from demur.documents.readers import catalogue, worker
from tests.support.citing import scripted, write_folder
from tests.support.documents import docx_bytes, pdf_bytes
from tests.support.oversized import MB, packed_pdf, word_file
from tests.support.quiz import wait_until

WIDE = '<w:tr><w:tc><w:tcPr><w:gridSpan w:val="99999999"/></w:tcPr></w:tc><w:tc/></w:tr>'
LARGE = {
    "twice-packed.pdf": lambda: packed_pdf(
        zlib.compress(b"BT /F 9 Tf " + b"(a)Tj " * 5 * MB)
    ).replace(b"/FlateDecode", b"[/FlateDecode/FlateDecode]"),
    "tags.docx": lambda: word_file(b"<w:p/>" * 4 * MB),
    "wide.docx": lambda: docx_bytes(f"<w:tbl>{WIDE * 2}</w:tbl>"),
    "cells.html": lambda: b"<table>" + (b"<tr>" + b"<td>" * 100) * 30_000,
}


def endless_pdf():
    """Each of its shapes covers the page, so it takes long to draw in little memory."""
    return packed_pdf(b"0 0 m 612 0 l 300 792 l f " * 200_000)


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.slow
def test_a_file_past_the_cap_on_memory_is_named_and_the_rest_are_read(
    name, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(worker, "MAX_MB", 200)
    files = {name: LARGE[name](), "z.pdf": pdf_bytes(["Refunds take five days."])}
    with scripted(docs=write_folder(tmp_path / "docs", files)) as gate:
        assert gate.ask("How long do refunds take?").answer == "Refunds take five days."
    assert f"{name} is left out: it takes over 200 MB to read" in caplog.text


def test_a_file_past_the_cap_on_time(monkeypatch):
    monkeypatch.setattr(catalogue, "SECONDS", 0.5)
    with pytest.raises(UnreadableDocument, match="takes over 1 s to read"):
        catalogue.read_document("a.pdf", endless_pdf())


def test_a_reader_that_dies_is_not_the_fault_of_its_file():
    def kill_workers():
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if worker.__name__ in child.cmdline():
                    child.kill()
        return reading.done()

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(catalogue.read_document, "a.pdf", endless_pdf())
        wait_until(kill_workers)
    assert isinstance(reading.exception(), NotReadNow)
    assert catalogue.read_document("a.txt", b"Alive.").pages[0].text == "Alive."
