from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers.catalogue import read_document
from tests.support.documents import SCAN, At, pdf_bytes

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


def test_headings_come_from_type():
    page = [At(72, 150, "Terms", 20), At(72, 180, "Refunds", 14), *lines(72, 200, LEFT)]
    page += [At(72, 270, "Postage", font="bold"), *lines(72, 282, RIGHT)]
    headings = [line for line in texts(page)[0].splitlines() if line.startswith("#")]
    assert headings == ["# Terms", "## Refunds", "### Postage"]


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
    ],
)
def test_a_pdf_that_is_refused(build, cause):
    with pytest.raises(UnreadableDocument, match=cause):
        read_document("a.pdf", build())


def test_threads_can_read_at_once():
    wanted = [f"Text number {number}." for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert [pages[0] for pages in pool.map(texts, wanted)] == wanted


def glued(*pieces, size=10):
    """Each piece right after the last. A tuple is a small text and how far it rises."""
    x, line = 72, []
    for piece in pieces:
        text, rise = (piece, 0) if isinstance(piece, str) else piece
        own = size if isinstance(piece, str) else 0.65 * size
        line.append(At(x, 300 - rise, text, own, "code"))
        x += 0.6 * own * len(text)
    return line


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["It costs $450", ("2", 4), " a year."], "It costs $450[2] a year."),
        (["Since 2019", ("3", 4), "."], "Since 2019[3]."),
        (["Ten days", ("1,2", 4), "."], "Ten days[1,2]."),
        ([("2", 4), "30 days apply."], "[2] 30 days apply."),
        (["Up to 10", ("6", 4), " on 5 m", ("2", 4)], "Up to 10^6 on 5 m^2"),
        (["10", ("-", 4), ("1", 4), ("2", 4), " g"], "10^-12 g"),
        (["Add 3", ("1", 4), "/", ("2", -2), " cups"], "Add 3 1/2 cups"),
        (["Add 3", ("1", 5), ("2", -3), " cups"], "Add 3 1/2 cups"),
        (["101", ("2", -2), " and CO", ("2", -2)], "101_2 and CO2"),
        (["Only $19", ("99", 0)], "Only $19 99"),
        (["On the 2", ("nd", 4), " day"], "On the 2nd day"),
    ],
)
def test_small_figures_never_join_a_number(pieces, text):
    assert texts(glued(*pieces)) == [text]


def test_a_raised_figure_is_a_mark_if_the_page_has_that_footnote():
    page = [*glued("Seats: 45", ("2", 4)), At(72, 600, "2 Not on Sundays.", 7)]
    assert "Seats: 45[2]" in texts(page)[0]


def test_symbol_fonts_and_codes_with_no_letter():
    page = [At(72, 300, "50"), At(86, 300, "m", font="symbol"), At(92, 300, "g at 10")]
    page += [At(122.5, 300, "±", font="symbol"), At(128, 300, "2, or 7\x015")]
    assert texts(page) == ["50 µg at 10±2, or 7[unreadable]5"]


# "$50" lies from 108 to 126, and the baseline at 492.
PRICE = At(72, 300, "Costs $50 $40 now.", font="code")
NOTE = "/Annots[<</Subtype/%s/Rect[0 0 600 700]/QuadPoints[108 501 126 501 108 489 126 489]>>]"


@pytest.mark.parametrize(
    ("drawing", "entries", "text"),
    [
        ("108 495 m 126 495 l S", "", "Costs $40 now."),
        ("108 494.6 18 0.6 re f", "", "Costs $40 now."),
        ("q 2 0 0 2 100 490 cm 4 0 m 13 5 l S Q", "", "Costs $40 now."),
        ("108 495 m 126 495 l 300 100 m 400 100 l S", "", "Costs $40 now."),
        ("", NOTE % "StrikeOut", "Costs $40 now."),
        ("120 495 m 126 495 l S", "", "Costs [unreadable] $40 now."),
        ("106 486 22 18 re f", "", "Costs [unreadable] $40 now."),
        ("1 g 106 486 22 18 re f", "", "Costs [unreadable] $40 now."),
        ("108 490.5 m 126 490.5 l S", "", "Costs $50 $40 now."),
        ("60 486 200 18 re S", "", "Costs $50 $40 now."),
        ("", NOTE % "Underline", "Costs $50 $40 now."),
        ("", "/Annots[<</Subtype/Line/Rect[108 494 126 496]>>]", "Costs $40 now."),
        ("", "/Annots[<</Subtype/StrikeOut/F 2/Rect[108 489 126 501]>>]", "Costs $50 $40 now."),
        ("", "/CropBox[0 0 128 792]", "Costs $50"),
        ("", "/CropBox[129 400 612 792]/Rotate 90", "$40 now."),
    ],
)
def test_only_text_that_is_shown_and_not_struck_is_read(drawing, entries, text):
    assert texts([PRICE, drawing], entries=entries) == [text]


def test_a_price_that_was_painted_out_and_typed_over():
    shading, patch = "0.9 g 60 486 200 18 re f 0 g", "1 g 106 486 22 18 re f 0 g"
    (text,) = texts([shading, PRICE, patch, At(110, 301, "€7", font="code")])
    assert sorted(text.split()) == ["$40", "Costs", "[unreadable]", "now.", "€7"]


def test_a_sign_that_is_drawn_after_its_line_goes_back_to_its_place():
    pieces = [(72, "Take 50"), (126, "g at"), (162, "20."), (120, "µ"), (156, "-")]
    assert texts([At(x, 300, text, font="code") for x, text in pieces]) == ["Take 50 µg at -20."]


@pytest.mark.parametrize(
    ("over", "under", "height", "text"),
    [("3", "4", 495, "Add 3/4 cup"), ("a + 1", "2", 495, "Add (a + 1)/2 cup")],
)
def test_a_fraction_in_full_size(over, under, height, text):
    width = 6 * len(over)
    page = [
        (72, 300, "Add"),
        (96, 293, over),
        (93 + width / 2, 307, under),
        (102 + width, 300, "cup"),
    ]
    bar = f"96 {height} {width} 0.4 re f"
    assert texts([*(At(*one, font="code") for one in page), bar]) == [text]


def test_a_small_fraction_that_sits_close_on_its_bar():
    page = [At(72, 300, "Add"), At(96, 296.2, "1", 7), At(96, 303, "2", 7), At(104, 300, "cup")]
    assert texts([*page, "96 494.7 4 0.5 re f"]) == ["Add 1/2 cup"]


def test_a_fraction_with_a_subscript():
    page = [(72, 300, "D ="), (101, 293, "c"), (96, 307, "ab"), (108, 308.5, "x", 7)]
    bar = "96 495 16.2 0.4 re f"
    assert texts([*(At(*one, font="code") for one in page), bar]) == ["D = c/(abx)"]


def test_a_root_covers_what_is_under_its_bar():
    sign = At(96.5, 291, "\xd6", font="symbol")
    page = [At(72, 300, "D =", font="code"), sign, At(102, 300, "a + 9", font="code")]
    assert texts([*page, At(138, 300, "+ 7", font="code"), "102 501 30 0.4 re f"]) == [
        "D = √(a + 9) + 7"
    ]


def test_a_root_under_a_fractions_bar_is_not_struck_out():
    page = [(72, 300, "D ="), (110.7, 293, "c")]
    root = [At(96, 299, "\xd6", font="symbol"), At(101.5, 308, "a + 9", font="code")]
    bars = ["96 495 35.5 0.4 re f", "101.5 493 30 0.4 re f"]
    assert texts([*(At(*one, font="code") for one in page), *root, *bars]) == ["D = c/(√(a + 9))"]


def test_an_underline_is_no_fraction():
    page = [
        At(72, 300, "Total", font="code"),
        "72 490.6 30 0.4 re f",
        At(78, 311, "500", font="code"),
    ]
    assert texts(page)[0].split() == ["Total", "500"]


@pytest.mark.parametrize(
    "note",
    ["/Subtype/Widget/Parent<</FT/Tx/T(a)/V(Ann Lee)>>", "/Subtype/FreeText/Contents(Ann Lee)"],
)
def test_a_value_that_was_filled_in_under_its_label(note):
    entries = f"/Annots[<<{note}/Rect[72 470 200 484]>>]"
    page = [At(72, 300, "Tenant:"), At(72, 350, "Landlord:")]
    (text,) = texts(page, entries=entries, catalog="/AcroForm<</Fields[]>>")
    assert text.split() == ["Tenant:", "Ann", "Lee", "Landlord:"]


BOX = "<</Subtype/Widget/FT/Btn/AS/%s/Rect[%d 491 %d 500]>>"


@pytest.mark.parametrize(
    ("drawn", "entries"),
    [
        ([At(120, 300, "þ", font="ticks"), At(170, 300, "¨", font="ticks")], ""),
        (["120 491 9 9 re S 170 491 9 9 re S 121 495 m 124 492 l 128 499 l S"], ""),
        ([], f"/Annots[{BOX % ('Yes', 120, 129)}{BOX % ('Off', 170, 179)}]"),
    ],
)
def test_tick_boxes(drawn, entries):
    page = [At(72, 300, "Covers:"), At(134, 300, "fire"), At(184, 300, "flood")]
    page = sorted(page + drawn) if drawn and isinstance(drawn[0], At) else page + drawn
    assert texts(page, entries=entries) == ["Covers: ☑ fire ☐ flood"]


def test_a_box_that_opens_an_item_is_no_bullet():
    page = [At(72, 300, "þ", font="ticks"), At(86, 300, "fire")]
    page += [At(72, 314, "o", font="ticks"), At(86, 314, "flood")]
    assert texts(page) == ["- ☑ fire\n- ☐ flood"]


FULL = [
    ("Room", "Deposit", "Cleaning", "Rent"),
    ("Oak", "$1", "$2", "$3"),
    ("Elm", "$4", "$5", "$6"),
]


@pytest.mark.parametrize("empty", [[0], [1], [2], [3], [1, 2]])
@pytest.mark.parametrize("count", [1, 4])
def test_a_table_goes_on_with_an_empty_column(empty, count):
    first = row(660, *FULL[0], font="bold") + row(680, *FULL[1]) + row(700, *FULL[2])
    cells = ["" if at in empty else cell for at, cell in enumerate(["Poplar", "$62", "$7", "$920"])]
    second = [one for at in range(count) for one in row(200 + 20 * at, *cells)]
    header, _, *rows = texts(first, second)[1].split("\n")
    assert header == "| Room | Deposit | Cleaning | Rent |"
    assert rows == [f"| {' | '.join(cells)} |"] * count


@pytest.mark.parametrize("font", ["bold", "plain"])
def test_a_new_table_on_the_next_page_keeps_its_own_header(font):
    first = row(660, *FULL[0], font="bold") + row(680, *FULL[1]) + row(700, *FULL[2])
    second = row(200, "Hall", "Hourly", "", "Daily", font=font)
    second += row(220, "Ash", "$61", "", "$910") + row(240, "Poplar", "$62", "", "$920")
    assert texts(first, second)[1].startswith("| Hall | Hourly | Daily |\n|---|---|---|\n| Ash |")


@pytest.mark.parametrize(
    ("rows", "note", "caption"),
    [(3, "Prices include tax.", ""), (3, "", "Table 1, continued"), (1, "", "")],
)
def test_a_table_goes_on_past_a_note_or_a_caption_or_from_its_header_alone(rows, note, caption):
    first = row(660, *FULL[0], font="bold")
    first += [one for at in range(1, rows) for one in row(660 + 20 * at, *FULL[at])]
    second = row(180, caption) + row(200, "Ash", "", "$7", "$9") + row(220, "Yew", "", "$6", "$8")
    text = texts(first + row(740, note), second)[1]
    assert "| Room | Deposit | Cleaning | Rent |\n|---|---|---|---|\n| Ash |  | $7 | $9 |" in text


def test_a_row_of_values_is_not_carried_over_as_a_header():
    first = row(660, *FULL[1]) + row(680, *FULL[2]) + row(700, "Fir", "$7", "$8", "$9")
    assert "Oak" not in texts(first, row(200, "Ash", "$1", "$1", "$1"))[1]


def test_a_rule_parts_cells_that_lie_close():
    cells = [("Plan", "Fees"), ("No 1", "2000"), ("No 2", "3000")]
    page = [
        At(72 + 30 * column, 300 + 14 * at, text, font="code")
        for at, line in enumerate(cells)
        for column, text in enumerate(line)
    ]
    assert texts([*page, "99 455 0.5 50 re f"])[0].endswith("| No 1 | 2000 |\n| No 2 | 3000 |")


def test_a_scan_with_wide_margins_and_a_stamp_in_them():
    with pytest.raises(UnreadableDocument, match="it is a scan"):
        texts([SCAN.replace("612 0 0 792 0 0", "450 0 0 450 80 200"), At(72, 760, STAMP)])


STAMP = "Scanned by the post room of Acme Ltd on 3 May 2024, 09:41."


@pytest.mark.parametrize("stamp", [[At(72, 400, STAMP)], lines(72, 720, [STAMP] * 5)])
def test_a_stamp_does_not_make_a_scan_text(stamp):
    with pytest.raises(UnreadableDocument, match="it is a scan"):
        texts([SCAN, *stamp])
    assert "pages (2)" in read_document("a.pdf", pdf_bytes(["Text.", [SCAN, *stamp]])).gap


@pytest.mark.parametrize(
    "page", [[SCAN, "3 Tr", *lines(72, 200, LEFT)], [SCAN, *lines(72, 200, LEFT + RIGHT)]]
)
def test_a_recognised_scan_and_text_on_a_background_are_read(page):
    document = read_document("a.pdf", pdf_bytes([page]))
    assert document.pages[0].text.startswith(" ".join(LEFT)) and document.gap is None
