"""Quantities with units, dates and ranges, and when two of them agree."""

import re
from fractions import Fraction
from itertools import pairwise

from demur.core.text.numbers import read_numbers
from demur.core.text.terms import Date, Term, split

# For each dimension: the names of a unit, and its size in the dimension's first unit.
_DIMENSIONS = {
    "mass": {
        "g gram": "1",
        "mg milligram": "1e-3",
        "ug mcg microgram": "1e-6",
        "kg kilogram kilo": "1e3",
        "tonne": "1e6",
        "lb lbs pound": "453.59237",
        "oz ounce": "28.349523125",
    },
    "length": {
        "m metre meter": "1",
        "nm nanometre nanometer": "1e-9",
        "mm millimetre millimeter": "1e-3",
        "cm centimetre centimeter": "1e-2",
        "km kilometre kilometer": "1e3",
        "inch": "0.0254",
        "ft foot feet": "0.3048",
        "yd yard": "0.9144",
        "mi mile": "1609.344",
    },
    "volume": {"l litre liter": "1", "ml millilitre milliliter cc": "1e-3"},
    "time": {
        "s sec second": "1",
        "ms millisecond": "1e-3",
        "min minute": "60",
        "h hr hrs hour": "3600",
        "day": "86400",
        "week": "604800",
    },
    "calendar": {"month": "1", "yr yrs year": "12"},
    "share": {"% percent": "1"},
    "degree": {"° degree": "1"},
    "celsius": {"c celsius centigrade": "1"},
    "fahrenheit": {"f fahrenheit": "1"},
    "kelvin": {"k kelvin": "1"},
    "dollar": {"$ dollar usd": "1", "cent": "1e-2"},
    "euro": {"€ euro eur": "1"},
    "sterling": {"£ gbp": "1"},
    "yen": {"¥ yen": "1"},
    "bc": {"bc bce": "1"},
    "am": {"am": "1"},
    "pm": {"pm": "1"},
}
UNITS = {
    name: (dimension, Fraction(size))
    for dimension, units in _DIMENSIONS.items()
    for names, size in units.items()
    for name in names.split()
}
_RATES = {"mph": "mi/h", "kph": "km/h"}
_CURRENCIES = ("$", "£", "€", "¥")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
}

# A citation mark pasted onto a year, where only a year can stand: "on 4 July 17761."
_FOOTNOTED_YEAR = re.compile(
    rf"((?:(?:{'|'.join(MONTHS)})(?: ?\d\d?(?:st|nd|rd|th)?)?,?|\b(?:in|since|until)) ?"
    r"(?:1\d|20)\d\d)[1-9]{1,3}(?=\.(?!\d))",
    re.IGNORECASE,
)


def read(text: str) -> list[Term]:
    """The terms of `text`, with each number, quantity and date as one term."""
    terms = read_numbers(split(_FOOTNOTED_YEAR.sub(r"\1", text)))
    return _read_ranges(_read_dates(_read_units(terms)))


def _read_units(terms: list[Term]) -> list[Term]:
    read: list[Term] = []
    for term in terms:
        name = _RATES.get(term.word, term.key if term.key in UNITS else None)
        if not (read and name and _attach(name, term, read)):
            if read and read[-1].word in _CURRENCIES and term.amount is not None:
                term.unit, term.gap = read[-1].word, read.pop().gap
            read.append(term)
    return read


def _attach(unit: str, term: Term, read: list[Term]) -> bool:
    """Give `unit` to the number that `read` ends with, if it belongs there."""
    per = read[-1].word == "per" and len(read) > 1
    number = read[-2] if per else read[-1]
    if number.amount is None:
        return False
    if per and unit == "cent":
        number.unit = "percent"
    elif (per or term.gap == "/") and number.unit and "/" not in number.unit + unit:
        number.unit += f"/{unit}"
    elif not per and term.is_joined and number.unit in (None, "°", "degree"):
        number.unit = unit
    else:
        return False
    if per:
        read.pop()
    return True


def _read_dates(terms: list[Term]) -> list[Term]:
    read: list[Term] = []
    at = 0
    while at < len(terms):
        term, length = terms[at], 1
        if term.amount is not None or term.word in MONTHS:
            term.date, length = _date(terms[at : at + 5])
        if term.date and term.date.month:
            term.key, term.amount = str(term.date), None
        read.append(term)
        at += length
    return read


def _date(terms: list[Term]) -> tuple[Date | None, int]:
    """The date that `terms` begin with, in any order of its parts, and how many spell it."""
    if (year := _whole(terms[0], 1000, 2999)) and "," not in terms[0].word:
        if [term.gap for term in terms[1:3]] == ["-", "-"]:
            month, day = _whole(terms[1], 1, 12), _whole(terms[2], 1, 31)
            if month and day:
                return Date(year, month, day), 3
        return Date(year), 1
    year = month = day = None
    length = 1
    for at, term in enumerate(terms):
        if at and not term.is_joined and term.gap.strip() != ",":
            break
        if term.word in ("of", "the"):
            continue
        if not month and term.word in MONTHS and (at == 0 or term.is_joined):
            month = MONTHS[term.word]
        elif not day and (at == 0 or term.is_joined) and (day := _whole(term, 1, 31)):
            pass
        elif not (month and (year := _whole(term, 100, 2999))):
            break
        length = at + 1
        if year:
            break
    # Alone, "may" and "Jan" are ordinary words.
    if month and (day or year or (terms[0].capital and len(terms[0].word) > 3)):
        return Date(year, month, day), length
    return None, 1


def _whole(term: Term, low: int, high: int) -> int | None:
    if term.amount is None or term.unit or term.amount.denominator != 1:
        return None
    return int(term.amount) if low <= term.amount <= high else None


def _read_ranges(terms: list[Term]) -> list[Term]:
    """Write out the end of a span of years such as 1951-52."""
    for start, end in pairwise(terms):
        if start.date and start.amount and end.gap == "-" and len(end.word) == 2:
            year = int(start.amount) // 100 * 100 + (_whole(end, 0, 99) or 0)
            if year > start.amount:
                end.key, end.amount, end.date = str(year), Fraction(year), Date(year)
    return terms


def unit_asked(question: list[Term]) -> str | None:
    """The unit in "how many miles" or "in kilograms", which a bare number then carries."""
    for before, term in pairwise(question):
        if before.word in ("many", "in", "what") and term.key in UNITS and len(term.word) > 1:
            return term.key if term.word != "year" else None
    return None


def same_figure(gold: Term, said: Term, unit: str | None) -> bool:
    if gold.date and said.date:
        return all(part in (None, other) for part, other in zip(gold.date, said.date, strict=True))
    if gold.amount is None or said.amount is None:
        return False
    gold_unit, said_unit = gold.unit or unit, said.unit or unit
    if gold_unit and said_unit:
        return measure(gold.amount, gold_unit) == measure(said.amount, said_unit)
    # A gold "30 years" matches a bare 30, but a bare 30 does not match "30 BC".
    bare = gold_unit in (None, "year") and said_unit not in ("bc", "bce")
    return bare and gold.amount == said.amount


def measure(amount: Fraction, unit: str) -> tuple[str, Fraction]:
    top, _, bottom = unit.partition("/")
    (dimension, size), (per, divisor) = UNITS[top], UNITS.get(bottom, ("", Fraction(1)))
    return f"{dimension}/{per}", amount * size / divisor


def contradicts(gold: Date, said: Date) -> bool:
    return any(None not in pair and pair[0] != pair[1] for pair in zip(gold, said, strict=True))


def gives_year_of(gold: Date, said: list[Date]) -> bool:
    """Whether `said` has the year of `gold`, and no other month or day in that year."""
    rivals = [date for date in said if date.year in (gold.year, None)]
    return any(date.year for date in rivals) and not any(contradicts(gold, one) for one in rivals)
