"""When a word may go without its accents: Beyonce is Beyoncé, but ano is not año."""

import re
import unicodedata
from collections.abc import Iterable

from demur.core.text.accents import set_apart
from demur.core.text.language import is_english

_ASKS_FOR_A_WORD = re.compile(
    r"\b(?:(?i:word (?:for|in)|translat|spell|do you say)|the [A-Z]\w+(?:ish|ese|an|ch) for\b)"
)
_VOWEL_POINTS = re.compile("[\u0591-\u05c2\u064b-\u0652]")
# Words that English took from French, and writes either way: café, naïve.
_LOANWORD = re.compile(r"à|[a-zàâçèéêëîïôû]{4,}")
# A shorter word often has a twin that differs only in an accent.
_LONG_NAME, _LONG_WORD = 5, 6


def with_other_words_apart(question: str, gold: Iterable[str], answer: str) -> str:
    """The answer, so spelt that a word does not match a gold word whose accents make it another."""
    aliases = list(gold)
    in_phrases = {word for alias in aliases if " " in alias for word in alias.split()}

    def is_same(wanted: str, said: str) -> bool:
        if _VOWEL_POINTS.search(wanted + said):
            return True  # Hebrew and Arabic usually leave them out
        if _ASKS_FOR_A_WORD.search(question):
            return False
        is_name = wanted[0].isupper() or (said[0].isupper() and wanted in in_phrases)
        if is_name and (len(wanted) >= _LONG_NAME or wanted in in_phrases):
            return True
        accented = unicodedata.normalize("NFC", said if wanted.isascii() else wanted).lower()
        is_loan = len(wanted) >= _LONG_WORD or _LOANWORD.fullmatch(accented)
        return bool(is_name or is_loan) and is_english(question)

    return set_apart(answer, " ".join(aliases), is_same)
