import json

import pytest

from demur.errors import InputError
from demur.files.cells import as_bool, as_number, as_texts
from demur.files.table import read_table


@pytest.fixture
def cell(saved):
    def holding(value):
        table = read_table(saved("a.jsonl", "\n" + json.dumps({"x": value})))
        return table, next(iter(table)), "x"

    return holding


NUMBERS = [(0.5, 0.5), ("0,125", 0.125), ("12,5", 12.5), ("57%", 0.57), ("9,5 %", 0.095)]
NUMBERS += [("9.5E-1", 0.95), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\xa0234", 1234)]
NUMBERS += [("1,234,567", 1234567), ("０．５", 0.5), ("−2", -2)]


@pytest.mark.parametrize(("value", "number"), NUMBERS)
def test_numbers(value, number, cell):
    assert as_number(*cell(value)) == number


@pytest.mark.parametrize(
    "value", ["", None, "n/a", "NaN", "inf", "1e999", float("nan"), True, [1], "about 5", "1,2,3"]
)
def test_what_is_no_number_names_its_place(value, cell):
    with pytest.raises(InputError, match=r"line 2, column 'x': .*write a number"):
        as_number(*cell(value))


def test_a_comma_that_could_be_either_is_refused(cell):
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234"):
        as_number(*cell("1,234"))


def test_verdicts(cell):
    assert {as_bool(*cell(v)) for v in [True, 1, 1.0, "TRUE", " Yes", "right", "WAHR"]} == {True}
    assert {as_bool(*cell(v)) for v in [False, 0, "0.0", "no", "Incorrect", "wrong"]} == {False}
    assert {as_bool(*cell(v)) for v in ["", " ", None, float("nan")]} == {None}
    for value in ("maybe", 2, 0.5):
        with pytest.raises(InputError, match=r"line 2, column 'x': .* is not a verdict"):
            as_bool(*cell(value))


@pytest.mark.parametrize(
    "value",
    [
        ["Nile", "Le Nil", "Nile", " "],
        '["Nile", "Le Nil"]',
        "['Nile', 'Le Nil']",
        "['Nile'\n 'Le Nil']",
        "Nile | Le Nil",
        {"value": "Nile", "aliases": ["Le Nil", "Nile"], "type": "River"},
        {"text": ["Nile", "Le Nil"], "answer_start": [0, 9]},
    ],
)
def test_aliases(value):
    assert as_texts(value) == ("Nile", "Le Nil")


@pytest.mark.parametrize(
    "text", ["NA", "AC/DC", "Rome, Italy", "a; b", "|x|", "P(A|B)", "[0, 1]", "[sic]", "{1, 2}"]
)
def test_one_answer_is_not_split(text):
    assert as_texts(text) == (text,)


def test_numbers_and_blanks_as_texts():
    assert as_texts(1972.0) == as_texts([1972]) == ("1972",)
    assert as_texts(None) == as_texts("[]") == as_texts(float("nan")) == ()
