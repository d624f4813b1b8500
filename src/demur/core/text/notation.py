"""Short and foreign ways to write a quantity, turned into those that `figures` reads."""

import re
from decimal import Decimal

_AMOUNT = r"(-?\d[\d,]{0,30}(?:\.\d{1,30})?(?: (?:thousand|million|billion|trillion))?)"
_SIGNS = {"₹": "INR", "₽": "RUB", "₩": "KRW", "A$": "AUD", "C$": "CAD", "R$": "BRL", "US$": "USD"}
_CODES = "|".join(
    ["EUR", "GBP", "JPY", "CHF", "CNY", "SEK", "NOK", "DKK", *_SIGNS.values()]
    + [re.escape(sign) for sign in _SIGNS]
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![\d.,])([1-9]\d{0,2})\s(\d{3})(?:\s(\d{3}))?(?!\d)", r"\1\2\3"),
        (r"(?<![\w)])[-−–]([$€£¥]) ?(?=\d)", r"\1-"),
        (r"(?<![\d.])(\d[\d.]{0,9} ?(?:° ?[CF]?|degrees?)) below zero", r"-\1"),
        (r"(?<=\d) ?(?:º|˚)(?= ?[CF]\b)", "°"),
        # Beside money, m is a million and not a metre.
        (r"([$€£¥₹] ?\d[\d,.]{0,30}) ?[mM]{1,2}\b", r"\1 million"),
        (r"([$€£¥₹] ?\d[\d,.]{0,30}) ?[bB]\b", r"\1 billion"),
        (r"([$€£¥₹] ?\d[\d,.]{0,30}) ?K\b", r"\1 thousand"),
        (r"(?<=\d)(?:k| (?i:tsd\.?|tausend|mille))(?!\w)", " thousand"),
        (r"(?<=\d)(?:M| ?(?i:mn|mio\.?|mln|mill?i[oóõ]n?(?:en|es|s|i)?))(?!\w)", " million"),
        (r"(?<=\d)(?:B| ?(?i:bn|mrd\.?|mill?iard(?:en|e|s|i)?))(?!\w)", " billion"),
        (
            r"(?<=\d) ?(?i:percentage(?! point)|prozent|procent|por ciento|pour cent|per cento)\b",
            "%",
        ),
        (r"(?<=\d) c\.(?= [a-z])", " cup"),
        (r"(?<=[A-Z])(\d{1,9})s\b", r"\1"),
        (r"\b(?i:twice)\b", "2 times"),
    ]
]
_CODE_FIRST = re.compile(rf"(?<![A-Z])({_CODES}) ?{_AMOUNT}")
_HAN_DIGITS = {**{digit: n for n, digit in enumerate("零一二三四五六七八九")}, "两": 2, "〇": 0}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000}
_HAN_SCALES |= {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN_NUMBER = re.compile(
    rf"(\d{{1,15}}(?:\.\d{{1,9}})?)([{''.join(_HAN_SCALES)}]{{1,3}})"
    rf"|[{''.join(_HAN_DIGITS | _HAN_SCALES)}]{{1,16}}"
)


def spelt_out(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _CODE_FIRST.sub(lambda money: f"{money[2]} {_SIGNS.get(money[1], money[1])}", text)
    return _HAN_NUMBER.sub(_han_number, text)


def _han_number(number: re.Match[str]) -> str:
    # Alone, these are more often part of a word.
    if number[0] in "一百千万萬":
        return number[0]
    total = group = Decimal(0)
    digits = Decimal(number[1] or 0)
    for character in number[2] or number[0]:
        scale = _HAN_SCALES.get(character)
        if scale is None:
            digits = digits * 10 + _HAN_DIGITS[character]
        elif scale < 10**4:
            group, digits = group + (digits or 1) * scale, Decimal(0)
        else:
            total = total + (group + digits) * scale if group + digits else total * scale
            group = digits = Decimal(0)
    return f" {total + group + digits:f}"
