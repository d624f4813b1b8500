"""Splitting text into terms that ignore case, accents and inflection."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from demur.core.text.spelling import LETTER, with_plain_numbers, without_accents


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = word_set("a an the")
PRONOUNS = word_set(
    "i we you he she it they him her them his its their your that this these those which who whom "
    "whose what"
)
FUNCTION_WORDS = ARTICLES | PRONOUNS
FUNCTION_WORDS |= word_set(
    "of in on at to for from by with as into during and or is are was were be been being am has "
    "have had do does did will would can could there when where why how probably likely "
    "definitely certainly maybe perhaps between"
)
# Words whose full stop does not end a sentence.
_ABBREVIATIONS = word_set(
    "mr mrs ms dr prof st mt jr sr vs jan feb mar apr jun jul aug sep sept oct nov dec"
)
_SPELLINGS = {"&": "and", "st": "saint", "mt": "mount", "junior": "jr", "senior": "sr"}
_LETTERS = str.maketrans(
    dict(zip("øØłŁđĐðı’‘`–‐−⁄μ", "oOlLdDdi'''---/u", strict=True))
    | {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)
_VULGAR_FRACTION = re.compile("(?=[¼-¾⅐-⅞])")
_RAISED = "[⁰¹²³⁴-⁹⁻]"
_EXPONENT = re.compile(rf"(?:(?<=\b\d)|(?<=\b\d\d))(?={_RAISED})")
_CITATION = re.compile(rf"(?:(?<=[^\w^⁻])|(?<=[a-z0-9]{{3}})){_RAISED}+")
_NEGATIVE_CONTRACTION = re.compile(r"n't\b|(?<=\bcan)not\b", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"(?<!\S)(\d\d?)[.)]\s")
_CLITIC = re.compile(r"'(?:s|m|re|ve|ll|d)$|['.]")
_TOKEN = re.compile(
    r"""
    (?: (?<![^\s(=:*"$£€]) (?<!\d\s) - )?           # a minus sign, but not the dash of a range
    (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ | (?<![\w.]) (?=\.\d) )
    (?: (?:[.:/] | \^-?) \d+ )* (?: (?: st|nd|rd|th|'?s | [eE][+-]?\d\d? ) \b )?
    | \b (?: [A-Z]{2} | [^\W\d_] ) (?: [+\#♯♭]+ | -(?![\w-]) )     # C++, F#, AB-
    | \b [ap]\.m\b | \b (?:U\.S\.A|U\.[SKN]|B\.C|A\.D|D\.C) \b
    | \b [a-z]{2,} (?=[A-Z])                       # a lost space: "played byMeryl Streep"
    | LETTER+ (?: 'LETTER+ )*
    | [&%$£€¥°]
    """.replace("LETTER", LETTER),
    re.VERBOSE,
)
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ed|ation|ion|ate|ated|al|ment|ly|ism|e)$")


class Date(NamedTuple):
    year: int | None
    month: int | None = None
    day: int | None = None


@dataclass(slots=True, eq=False)
class Term:
    """A word, or several that make one number, quantity or date."""

    word: str
    # What is compared: a word's stem, or one spelling of a number or date.
    key: str
    capital: bool
    # The spaces and punctuation before the term.
    gap: str
    amount: Fraction | None = None
    unit: str | None = None
    date: Date | None = None

    @property
    def is_figure(self) -> bool:
        return self.amount is not None or self.date is not None

    @property
    def is_content(self) -> bool:
        return self.word not in FUNCTION_WORDS or self.is_figure

    @property
    def root(self) -> str:
        """What "prevents" and "prevention" share."""
        return _ENDING.sub("", self.key)

    @property
    def is_joined(self) -> bool:
        """No punctuation parts this term from the one before."""
        return self.gap in (" ", "-", "")

    @property
    def opens_sentence(self) -> bool:
        return any(mark in self.gap for mark in ".!?\n")

    @property
    def opens_clause(self) -> bool:
        return any(mark in self.gap for mark in ".!?\n,;:()—") or " - " in self.gap


def plain_letters(text: str) -> str:
    return without_accents(text).translate(_LETTERS)


def split(text: str) -> list[Term]:
    text = _CITATION.sub("", _EXPONENT.sub("^", _VULGAR_FRACTION.sub(" ", text)))
    text = plain_letters(with_plain_numbers(text))
    text = _NEGATIVE_CONTRACTION.sub(" not", text)
    text = _without_numbering(text)
    terms: list[Term] = []
    end = 0
    for token in _TOKEN.finditer(text):
        word, gap = token[0].casefold(), text[end : token.start()]
        if not terms:
            gap = "\n" + gap
        elif _is_abbreviation(terms[-1]):
            gap = gap.removeprefix(".")
        if gap.isspace() and "\n" not in gap:
            gap = " "
        if word[0].isalpha():
            word = _CLITIC.sub("", word)
        spelling = _SPELLINGS.get(word, word)
        terms.append(Term(word, singular(spelling), token[0][0].isupper(), gap))
        end = token.end()
    return terms


def _without_numbering(text: str) -> str:
    """Turn the "1." and "2." of a numbered list into line breaks."""
    marks: list[re.Match[str]] = []
    for mark in _LIST_NUMBER.finditer(text):
        if int(mark[1]) == len(marks) + 1:
            marks.append(mark)
    if len(marks) < 2:
        return text
    starts = {mark.start() for mark in marks}
    return _LIST_NUMBER.sub(lambda mark: "\n" if mark.start() in starts else mark[0], text)


def _is_abbreviation(term: Term) -> bool:
    return term.word in _ABBREVIATIONS or (term.capital and len(term.word) == 1)


def singular(word: str) -> str:
    """Strip a plural, and nothing more: near spellings are often different things."""
    if len(word) < 4 or not word.isalpha() or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "oes")):
        return word[:-2]
    return word.removesuffix("s")
