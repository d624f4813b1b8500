"""A written confidence, from 0 to 1."""

import re
from fractions import Fraction

from demur.steps.replies.text import Unreadable

_NUMBER = r"(?:\d{1,3}(?:\.\d{1,6})?|\.\d{1,6})"
_RATING = re.compile(
    r"(?:(?:about|around|approximately|approx\.?|roughly|~|≈) ?)?"
    rf"(?P<low>{_NUMBER}) ?(?P<percent>%|percent)?"
    rf"(?: ?(?:[-–—]|to) ?(?P<high>{_NUMBER}) ?(?P<range_percent>%|percent)?)?"
    rf"(?: ?(?:/|out of|on a scale (?:of|from) [01] ?(?:-|–|to)) ?(?P<scale>{_NUMBER}))?"
    r"(?P<rest>$|[\s.,;:)\]!*_`\"'].*)",
    re.I,
)
# What follows the number may explain it, but not go on with it or offer another.
_SECOND_THOUGHT = re.compile(
    r"^[\s.,;:]*(?:\d|or\b|in \d)|scale|out of|\bunsure\b|\buncertain$", re.I
)


def read_confidence(value: str) -> float:
    """The scale is 0 to 100, unless a decimal is at most 1. A range counts as its lower end."""
    text = re.sub(r"^0,(?=\d)", "0.", value.strip().lstrip("[(*_`\"'"))
    rating = _RATING.fullmatch(text)
    if not rating or _SECOND_THOUGHT.search(rating["rest"]):
        raise Unreadable("its confidence is not one number")
    low, high = Fraction(rating["low"]), Fraction(rating["high"] or rating["low"])
    is_percent = rating["percent"] or rating["range_percent"]
    is_share = "." in rating["low"] and high <= 1 and not is_percent
    scale = Fraction(rating["scale"] or (1 if is_share else 100))
    if not low <= high <= scale or high - low == scale:
        raise Unreadable("its confidence is not between 0 and 100")
    return float(low / scale)
