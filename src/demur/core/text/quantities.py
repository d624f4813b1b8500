"""The quantities in a text, and when one bears out another in value, sign, unit and currency."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from demur.core.text.figures import UNITS, measure, read
from demur.core.text.memory import remembered
from demur.core.text.notation import spelt_out
from demur.core.text.pieces import stretches
from demur.core.text.terms import Date, Term, word_set
from demur.core.text.words import UNSPACED

# With no unit, these seldom count anything: "no one", "first, mix the flour".
_LOOSE = word_set("one first second third")
_NOT_COUNTED = word_set(
    "per each every only more less but if so not than about up after before until then"
)
SHORT_FOR = {"tsp": "teaspoon", "tbsp": "tablespoon", "kcal": "calorie", "x": "time"}
SHORT_FOR |= {"kb": "kilobyte", "mb": "megabyte", "gb": "gigabyte", "tb": "terabyte"}
SHORT_FOR |= {"w": "watt", "kw": "kilowatt", "v": "volt", "inr": "rupee"}
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_PERIODS |= {"yearly": "year", "annually": "year", "annum": "year"}
_CURRENCIES = word_set("dollar euro sterling yen")
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}\.\d00")


@dataclass(frozen=True)
class Quantity:
    written: str
    amount: Fraction | None
    date: Date | None = None
    unit: str | None = None
    # With no known unit, the word after the number, which may be one: "GB", "tablets", "Tage".
    noun: str | None = None
    # What it is counted over: "day" in "3 times a day", "kg" in "5 mg/kg".
    per: str | None = None

    def __str__(self) -> str:
        if self.date and self.date.month:
            return "-".join(f"{part:02}" for part in self.date if part)
        value = self.written if self.date or self.amount is None else f"{float(self.amount):,.12g}"
        parts = value, self.unit or self.noun, self.per and f"per {self.per}"
        return " ".join(filter(None, parts))

    @property
    def is_loose(self) -> bool:
        return self.written in _LOOSE and not self.unit and (self.amount or 0) <= 3

    def rivals(self, other: "Quantity") -> bool:
        """Whether the two count the same kind of thing."""
        if self.unit and other.unit:
            return _dimension(self.unit) == _dimension(other.unit)
        if self.date or other.date:
            return bool(self.date and other.date)
        return not other.is_loose and (self.noun == other.noun or self.amount == other.amount)


@dataclass(frozen=True)
class Quantities:
    found: tuple[Quantity, ...]
    # All the text's words, since a unit can stand apart from its number: "Price in dollars: 40".
    words: frozenset[str]
    # The text without its quantities.
    wording: str

    def give(self, said: Quantity, statement: "Quantities") -> bool:
        """Whether one of these bears out `said`, which is one of the statement's."""
        return any(
            _same_value(said, source) and self._same_thing(said, source, statement)
            for source in self.found
        )

    def _same_thing(self, said: Quantity, source: Quantity, statement: "Quantities") -> bool:
        if said.per and source.per:
            if measure(Fraction(1), said.per) != measure(Fraction(1), source.per):
                return False
        elif source.per and _dimension(source.per) not in ("time", "calendar"):
            return False  # 5 mg is not 5 mg/kg
        if said.unit and not source.unit:
            is_age = said.unit == "year" and not source.noun
            units = (measure(Fraction(1), word) for word in self.words if word in UNITS)
            is_elsewhere = source.noun and any(one.unit == said.unit for one in self.found)
            return is_age or (measure(Fraction(1), said.unit) in units and not is_elsewhere)
        if said.unit or not said.noun or not (source.noun or source.unit):
            return True
        return self._mention(said.noun) or statement._mention(source.noun or source.unit or "")

    def _mention(self, noun: str) -> bool:
        return noun in self.words or any(
            min(len(noun), len(word)) > 3 and (noun.startswith(word) or word.startswith(noun))
            for word in self.words
        )


@remembered
def quantities(text: str) -> Quantities:
    terms = [term for stretch in stretches(text) for term in read(spelt_out(stretch))]
    found = {
        at: _quantity(term, terms[at + 1 : at + 5], is_glued=not term.gap and terms[at - 1].capital)
        for at, term in enumerate(terms)
        if term.is_figure or term.word.lstrip("-")[:1].isdigit()
    }
    for at, later in pairwise(list(found)):
        low, high = found[at], found[later]
        join = " ".join(term.word for term in terms[at + 1 : later]) or terms[later].gap.strip()
        # Both ends of "6 to 9 minutes" and of "$6-9" have the unit.
        if join in ("to", "or", "and", "-") and not low.noun and not low.date:
            found[at] = replace(low, unit=low.unit or high.unit, noun=high.noun, per=high.per)
            if join == "-" and not high.noun:
                found[later] = replace(high, unit=high.unit or low.unit)
    words = {_noun(term) for term in terms if not term.is_figure}
    # A unit is often left out the second time: "15 minutes for white rice and 35 for brown".
    words |= {one.unit for one in found.values() if one.unit and _dimension(one.unit) != "money"}
    units = {at + 1 for at, one in found.items() if one.noun in SHORT_FOR.values()}
    wording = " ".join(t.word for at, t in enumerate(terms) if at not in found and at not in units)
    return Quantities(tuple(found.values()), frozenset(words), wording)


def _quantity(term: Term, after: list[Term], *, is_glued: bool) -> Quantity:
    unit, _, per = (term.unit or "").partition("/")
    if term.date and not unit and term.amount is None:
        return Quantity(term.word, None, term.date)
    ends = (at for at, one in enumerate(after) if one.is_figure or one.opens_clause)
    after, noun = after[: next(ends, None)], None
    # The 60 of "P60" is part of a name, and counts nothing.
    counts = not unit and not is_glued and not term.word.endswith(("st", "nd", "rd", "th"))
    if counts and after and after[0].is_content and after[0].word not in _NOT_COUNTED:
        if len(after) > 1 and after[1].key in UNITS and len(after[1].key) > 2:
            unit = after[1].key  # 14 business days
        elif not term.date:
            noun = _noun(after[0])
    for before, one in pairwise([term, *after]):
        if not per and one.key in UNITS and before.word in ("per", "a", "an", "each", "every"):
            per = one.key
        per = per or _PERIODS.get(one.word, "")
    written = term.word if term.is_figure else term.key
    date = None if unit else term.date
    return Quantity(written, term.amount, date, unit or None, noun, per or None)


def _noun(term: Term) -> str:
    return term.key[0] if re.match(UNSPACED, term.key) else SHORT_FOR.get(term.key, term.key)


def _dimension(unit: str) -> str:
    return "money" if UNITS[unit][0] in _CURRENCIES else UNITS[unit][0]


def _same_value(said: Quantity, source: Quantity) -> bool:
    if said.date and source.date:
        return all(part in (None, its) for part, its in zip(said.date, source.date, strict=True))
    if said.amount is None or source.amount is None:
        return said.written == source.written and not (said.date or source.date)
    # 2.500 is 2500 in half the world, so it gives only itself.
    if _THOUSANDS_OR_DECIMAL.fullmatch(source.written) and said.written != source.written:
        return False
    if not (said.unit and source.unit):
        return said.amount == source.amount
    kinds = {UNITS[said.unit][0], UNITS[source.unit][0]}
    if kinds == {"celsius", "fahrenheit"}:
        celsius, fahrenheit = said.amount, source.amount
        if UNITS[said.unit][0] == "fahrenheit":
            celsius, fahrenheit = fahrenheit, celsius
        return abs((fahrenheit - 32) * 5 / 9 - celsius) <= Fraction(1, 2)
    is_bare_degree = "degree" in kinds and kinds & {"celsius", "fahrenheit"}
    if is_bare_degree or {said.unit, source.unit} == {"pound", "£"}:
        return said.amount == source.amount
    return measure(said.amount, said.unit) == measure(source.amount, source.unit)
