import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers.catalogue import read_document
from demur.errors import DemurError
from tests.support.documents import SCAN, At, pdf_bytes
from tests.support.oversized import packed_pdf

LEFT = [
    "Refunds are paid to the card that was",
    "used for the order, and they take five",
    "days to arrive once we have had the",
    "parcel back in our main warehouse.",
]
RIGHT = [
    "Postage is paid back only when the",
    "goods were faulty or when we sent",
    "something that you had not asked for,",
    "and never for orders from abroad.",
]
HEADER = "| Plan | Fee | Term |\n|---|---|---|\n"


def texts(*pages, **options):
    return [page.text for page in read_document("a.pdf", pdf_bytes(pages, **options)).pages]


def lines(x, y, texts, **style):
    return [At(x, y + 12 * at, text, **style) for at, text in enumerate(texts)]


def row(y, *cells, **style):
    return [At(72 + 150 * at, y, cell, **style) for at, cell in enumerate(cells) if cell]


def test_pages_keep_their_place_in_the_file():
    long = " ".join(LEFT + RIGHT)
    document = read_document(
        "a.pdf", pdf_bytes([f"# Refunds\n{long}\nAsk us.", "", "End."], "Terms")
    )
    pages = Page(f"# Refunds\n\n{long}\n\nAsk us.", 1), Page("", 2), Page("End.", 3)
    assert document == Document(pages, "Terms")


def test_a_title_that_a_program_made_up_is_none():
    assert read_document("a.pdf", pdf_bytes(["Hi."], "Microsoft Word - a.doc")).title is None


def test_split_words_and_ligatures_are_mended():
    first = ["The ﬁrst and well-known rule is that a re-", "fund needs a receipt from a well-"]
    pages = lines(72, 200, [*first, "known shop, which must accom-"]), "pany the goods."
    assert texts(*pages) == [
        "The first and well-known rule is that a refund needs a receipt from a well-known shop, "
        "which must accompany the goods.",
        "",
    ]


PROMISE = "We pay back the whole price of any order that comes back to us within"


@pytest.mark.parametrize(
    ("rest", "moved", "left"),
    [
        (["a day, unless", "it is open. Ask us."], "a day, unless it is open.", "Ask us."),
        (["30 days of $4.50 postage."], "30 days of $4.50 postage.", ""),
        (["Europe, e.g. from Spain. Ask us."], "Europe, e.g. from Spain.", "Ask us."),
    ],
)
def test_a_sentence_that_crosses_a_page_is_whole_on_the_first(rest, moved, left):
    first = [At(72, 600, PROMISE), At(72, 640, "A footnote.", 7)]
    assert texts(first, lines(72, 200, rest)) == [f"{PROMISE} {moved}\n\nA footnote.", left]


@pytest.mark.parametrize(
    ("last", "first"),
    [
        (At(72, 600, f"{PROMISE} a month."), At(72, 200, "Ask us.")),
        (At(72, 600, "Two towels"), At(72, 200, "Ask us.")),
        (At(72, 600, PROMISE), At(72, 200, "Postage", font="bold")),
        (At(72, 600, PROMISE), At(72, 200, "a) Ask us.")),
        (At(72, 600, "Functions", font="bold"), At(72, 200, "open", font="bold")),
    ],
)
def test_what_starts_afresh_stays_on_its_page(last, first):
    assert texts([last], [first])[0].endswith(last.text)


def test_headings_come_from_type_and_from_bookmarks():
    page = [At(72, 150, "Terms", 20), At(72, 180, "Refunds", 14), *lines(72, 200, LEFT)]
    page += [At(72, 270, "Postage", font="bold"), *lines(72, 282, RIGHT)]
    headings = [line for line in texts(page)[0].splitlines() if line.startswith("#")]
    assert headings == ["# Terms", "## Refunds", "### Postage"]
    marked = texts(lines(72, 200, ["2 Refunds", *LEFT]), bookmarks=[("Refunds", 1)])
    assert marked == [f"# 2 Refunds\n\n{' '.join(LEFT)}"]


def test_running_lines_and_watermarks_are_dropped():
    pages = [
        [
            At(72, 40, "Acme handbook"),
            At(72, 90, f"Rule {7 * number} applies."),
            At(200, 500, "DRAFT", 60, turn="0.7 0.7 -0.7 0.7"),
            At(72, 760, f"Confidential, sheet {number}"),
        ]
        for number in (1, 2, 3)
    ]
    assert texts(*pages) == ["Rule 7 applies.", "Rule 14 applies.", "Rule 21 applies."]
    assert texts([At(72, 90, "Text."), At(300, 760, "Page 1 of 1")]) == ["Text."]


def test_lists_code_and_literal_marks():
    page = [At(72, 200, "1."), *lines(95, 200, LEFT), At(95, 248, "•"), At(115, 248, "By card")]
    page += [At(72, 260, "2."), At(95, 260, "Wait."), At(72, 290, "# of days: 10")]
    page += [At(132.3, 286, "2", 7), *lines(72, 320, ["if a:", "b | c"], font="code")]
    assert texts(page) == [
        f"1. {' '.join(LEFT)}\n   - By card\n2. Wait.\n\n"
        "\\# of days: 10^2\n\n```\nif a:\nb | c\n```"
    ]


def test_a_page_that_lies_on_its_side():
    page = [At(100 + 12 * at, 700, text, turn="0 1 -1 0") for at, text in enumerate(LEFT)]
    assert texts(page) == [" ".join(LEFT)]


@pytest.mark.parametrize("is_by_cell", [True, False])
def test_a_table_with_a_wrapped_and_an_empty_cell(is_by_cell):
    wrapped = [*row(220, "Basic", "Five euros", "A year"), At(222, 232, "a month")]
    page = row(200, "Plan", "Fee", "Term", font="bold")
    page += sorted(wrapped) if is_by_cell else wrapped
    page += [*row(252, "Free", "", "A week"), *row(272, "Pro", "Ten", "None"), At(72, 300, "Ask.")]
    rows = "| Basic | Five euros a month | A year |\n| Free |  | A week |\n| Pro | Ten | None |"
    assert texts(page) == [f"{HEADER}{rows}\n\nAsk."]


@pytest.mark.parametrize("repeats_header", [True, False])
def test_a_table_carries_its_header_to_the_next_page(repeats_header):
    def page(names, is_headed):
        header = row(60, "Plan", "Fee", "Term", font="bold") * is_headed
        return header + [
            one for at, name in enumerate(names) for one in row(82 + 22 * at, name, "5", "Year")
        ]

    expected = ["\n".join(f"| {name} | 5 | Year |" for name in names) for names in ("ABC", "DE")]
    assert texts(page("ABC", True), page("DE", repeats_header)) == [
        HEADER + one for one in expected
    ]


@pytest.mark.parametrize("is_by_line", [True, False])
def test_two_columns_of_prose_are_no_table(is_by_line):
    page = lines(72, 200, LEFT) + lines(320, 200, RIGHT)
    page = sorted(page, key=lambda one: one.y) if is_by_line else page
    assert texts(page) == [f"{' '.join(LEFT)}\n\n{' '.join(RIGHT)}"]


@pytest.mark.parametrize(
    ("pages", "gap"),
    [
        (["Text.", SCAN, ""], "(2)"),
        ([SCAN, "Text.", SCAN, SCAN], "(1, 3, 4)"),
        (["Text.", *[SCAN] * 50], "15, 16, [...])"),
    ],
)
def test_scanned_pages_are_named(pages, gap):
    document = read_document("a.pdf", pdf_bytes(pages))
    assert f"{gap}; run text recognition" in document.gap
    assert len(document.pages) == len(pages)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: pdf_bytes([SCAN, "", SCAN]), "it is a scan.*; run text recognition"),
        (lambda: pdf_bytes([""]), "has no text"),
        (lambda: pdf_bytes(["Text."], locked=True), "locked with a password; save a copy"),
        (lambda: b"<html>Not found</html>", "damaged or not a .pdf file"),
        (lambda: pdf_bytes([""] * 10_001), "more than 10,000 pages"),
    ],
)
def test_a_pdf_that_is_refused(build, cause):
    with pytest.raises(UnreadableDocument, match=cause):
        read_document("a.pdf", build())


def test_threads_can_read_at_once():
    wanted = [f"Text number {number}." for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert [pages[0] for pages in pool.map(texts, wanted)] == wanted


def test_a_blank_picture_does_not_count_towards_the_unpacked_size():
    page = packed_pdf(b"BT /F 9 Tf 72 400 Td (Refunds take five days.) Tj ET")
    blank = b"\n9 0 obj<<%s/Filter/FlateDecode>>stream\r\n%s\nendstream endobj\ntrailer"

    def read(kind):
        added = blank % (kind, zlib.compress(bytes(11_000_000)))
        return read_document("a.pdf", page.replace(b"\ntrailer", added))

    assert read(b"/Subtype /Image").pages[0].text == "Refunds take five days."
    with pytest.raises(UnreadableDocument, match="more than 10,000,000 bytes once unpacked"):
        read(b"/Subtype /Form")


def test_running_out_of_memory_is_not_stored_as_the_fault_of_a_file(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("pypdfium2.PdfDocument", exhausted)
    with pytest.raises(DemurError, match="memory ran out"):
        texts("Refunds take five days.")
