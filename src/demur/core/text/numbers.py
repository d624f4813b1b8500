"""Reading digits, number words, ordinals and Roman numerals as amounts."""

import re
from fractions import Fraction

from demur.core.text.terms import Term

_CARDINAL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety"
)
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth "
    "thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth"
)
_VALUES = [*range(20), *range(20, 100, 10)]
CARDINALS = dict(zip(_CARDINAL_WORDS.split(), _VALUES, strict=True))
_ORDINAL = dict(zip(_ORDINALS.split(), _VALUES, strict=True))
_SMALL = CARDINALS | _ORDINAL
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6}
_SCALES |= {"billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "quarter": 4} | {word: n for word, n in _ORDINAL.items() if 2 < n <= 10}
_ROMAN = {
    "x" * tens + ones: 10 * tens + value
    for tens in range(4)
    for value, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
}
_DIGITS = re.compile(
    r"(-?\d{0,30}\.?\d{1,30}(?:e[+-]?\d\d?)?|-?\d{1,9}/[1-9]\d{0,8})(?:st|nd|rd|th)?"
)
_DECADE = re.compile(r"(\d+0)'?s")
# No number in words is longer, and the bound keeps a run of "million million ..." cheap.
_MAX_WORDS = 24


def read_numbers(terms: list[Term]) -> list[Term]:
    """Replace each run of terms that spells a number by one term with that amount."""
    read: list[Term] = []
    at = 0
    while at < len(terms):
        term, length = terms[at], 1
        amount = _digits(term) if term.word not in _ROMAN else _roman(terms, at)
        if decade := _DECADE.fullmatch(term.word):
            term.key = f"19{decade[1]}s" if len(decade[1]) == 2 else f"{decade[1]}s"
        elif amount is not None or term.word in _SMALL or term.word in _SCALES:
            term.amount, length = _read_run(amount, terms[at : at + _MAX_WORDS])
            if read and read[-1].word in ("minus", "negative") and term.is_joined:
                term.amount, term.gap = -term.amount, read.pop().gap
            elif [before.word for before in read[-2:]] == ["half", "a"]:
                term.amount, term.gap = term.amount / 2, read[-2].gap
                del read[-2:]
            term.key = str(term.amount)
        read.append(term)
        at += length
    return read


def _digits(term: Term) -> Fraction | None:
    digits = _DIGITS.fullmatch(term.word.replace(",", "").removesuffix(":00"))
    return Fraction(digits[1]) if digits else None


def _roman(terms: list[Term], at: int) -> Fraction | None:
    term, before = terms[at], terms[at - 1]
    # A lone I, V or X is a numeral only after a name, as in "Henry V" but not "Paris I think".
    after_name = term.is_joined and before.is_content and len(before.word) > 1
    after_name &= before.capital == term.capital
    speaks = any(after.word in ("think", "believe", "guess") for after in terms[at + 1 : at + 2])
    is_numeral = len(term.word) > 1 or (after_name and not speaks)
    return Fraction(_ROMAN[term.word]) if is_numeral else None


def _read_run(numeral: Fraction | None, terms: list[Term]) -> tuple[Fraction, int]:
    """The amount that `terms` begin with, and how many of them spell it."""
    first = terms[0].word
    total = Fraction(0)
    group = Fraction(_SMALL.get(first) or _SCALES.get(first, 0)) if numeral is None else numeral
    # A further number word must be below this: 10 after "twenty", 100 after "hundred".
    room = _SCALES.get(first) or _room(first)
    length = 1
    for at, term in enumerate(terms[1:], 1):
        word = term.word
        if not term.is_joined or terms[at - 1].word in _ORDINAL:
            break
        if word in _SCALES:
            room = _SCALES[word]
            if room <= 100:
                group *= room
            else:
                total, group = total + group * room if group else total * room, Fraction(0)
        elif _SMALL.get(word, room) < room:
            group, room = group + _SMALL[word], _room(word)
        elif at == 1 and 10 < CARDINALS.get(first, 0) <= 20 and CARDINALS.get(word, 0) >= 10:
            group, room = group * 100 + CARDINALS[word], _room(word)  # nineteen eighty-four
        elif at == 1 and term.key in _PARTS and group < _PARTS[term.key] and first in CARDINALS:
            return group / _PARTS[term.key], 2
        elif "/" in word and (fraction := _digits(term)):
            return total + group + fraction, at + 1
        elif [later.word for later in terms[at : at + 3]] == ["and", "a", "half"]:
            return _scaled(total + group + Fraction(1, 2), terms, at + 3)
        elif word == "point" and (decimals := _decimals(terms[at + 1 :])):
            return _scaled(total + group + Fraction(f".{decimals}"), terms, at + 1 + len(decimals))
        elif word == "and" and room >= 100:
            continue
        else:
            break
        length = at + 1
    return total + group, length


def _scaled(amount: Fraction, terms: list[Term], length: int) -> tuple[Fraction, int]:
    if length < len(terms) and terms[length].word in _SCALES:
        return amount * _SCALES[terms[length].word], length + 1
    return amount, length


def _room(word: str) -> int:
    return 10 if CARDINALS.get(word, 0) >= 20 else 0


def _decimals(terms: list[Term]) -> str:
    digits = ""
    for term in terms:
        if CARDINALS.get(term.word, 10) > 9:
            break
        digits += str(CARDINALS[term.word])
    return digits
