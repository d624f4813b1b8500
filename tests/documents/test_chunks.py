"""Cutting a text into passages."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from demur.core.text.chunks import LONGEST, Outline, chunks


def test_a_passage_stands_under_its_headings():
    text = (
        "# Plans\n\n## Team\n\nIt costs $40.\n\n## Basic\n\nIt costs $12.\n\n# Pool\nIt is heated."
    )
    assert list(chunks(text)) == [
        "# Plans\n## Team\n\nIt costs $40.",
        "# Plans\n## Basic\n\nIt costs $12.",
        "# Pool\n\nIt is heated.",
    ]


def test_headings_carry_over_to_the_next_page():
    outline = Outline()
    outline.enter(0, "Handbook")
    assert list(chunks("## Team\nIt costs $40.", outline)) == [
        "# Handbook\n## Team\n\nIt costs $40."
    ]
    assert list(chunks("It has ten seats.", outline)) == [
        "# Handbook\n## Team\n\nIt has ten seats."
    ]


def test_every_part_of_a_table_has_its_header_and_whole_rows():
    rows = [f"| Room {n} | {n + 10} |" for n in range(300)]
    parts = list(chunks("\n".join(["| Room | Seats |", "|---|---|", *rows])))
    assert len(parts) > 3
    assert all(part.startswith("| Room | Seats |\n") for part in parts)
    assert [
        line
        for part in parts
        for line in part.splitlines()
        if "Room " in line[:7] and line[7].isdigit()
    ] == rows


def test_every_part_of_a_list_has_its_introduction():
    items = [f"- Item number {n}, which is sharp" for n in range(100)]
    parts = list(chunks("\n".join(["Do not bring these:", *items])))
    assert len(parts) > 2
    assert all(part.startswith("Do not bring these:\n- Item") for part in parts)


def test_every_part_of_long_code_is_code():
    parts = list(chunks("```\n" + "".join(f"# step {n}\nrun({n})\n" for n in range(200)) + "```"))
    assert len(parts) > 2
    assert all(part.startswith("```\n") and part.endswith("\n```") for part in parts)


PIECES = ["# ", "## ", "**", "\n", "\n\n", "\r\n", "- ", "1. ", "| ", "```", ": ", ". ", "> ", "。"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.integers(1, 150), max_size=30))
def test_no_word_is_lost_and_no_passage_is_long(pieces):
    text = "".join(
        piece if isinstance(piece, str) else "".join(f"W{at}x{n} " for n in range(piece))
        for at, piece in enumerate(pieces)
    )
    parts = list(chunks(text))
    assert set(re.findall(r"W\w+", " ".join(parts))) >= set(re.findall(r"W\w+", text))
    assert all(len(part) < 5 * LONGEST for part in parts)
