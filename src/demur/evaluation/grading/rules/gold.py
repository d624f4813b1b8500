"""What a question asks for, and which phrases of a gold answer a reply must therefore give."""

import re
from itertools import pairwise, takewhile

from demur.core.text.figures import read, unit_asked
from demur.core.text.terms import word_set
from demur.evaluation.grading.rules.names import TITLES, Phrase, is_name, phrases
from demur.evaluation.grading.rules.stance import pairs

_ASIDE = re.compile(r"(?<=\s)\([^()]*\)")
_APPROXIMATIONS = word_set(
    "about around approximately roughly nearly almost some circa over more than least up "
    "since until early late mid"
)


class QuestionTerms:
    """The question."""

    def __init__(self, text: str) -> None:
        terms = read(text)
        self.keys = {term.key for term in terms}
        self.pairs = pairs(terms)
        self.unit = unit_asked(terms)
        opening = terms[:3] if "who" not in self.keys else []
        plural = any(t.word == f"{t.key}s" and t.is_content and not t.capital for t in opening)
        # Whether a list is a proper answer, not a row of guesses.
        self.several = plural or not self.keys.isdisjoint(("are", "were", "where", "list"))
        self.meaning = not self.keys.isdisjoint(("mean", "meaning"))
        self.exact_date = not self.keys.isdisjoint(("date", "day", "month"))
        self.person = not self.keys.isdisjoint(("who", "whom", "whose")) or any(
            later.word in TITLES
            for at, term in enumerate(terms)
            if term.word in ("which", "what")
            for later in takewhile(lambda one: one.is_content, terms[at + 1 : at + 4])
        )
        starts = {phrase[0]: phrase for phrase in phrases(terms)}
        row = [starts.get(term, [term]) for term in terms if term in starts or term.word == "or"]
        # The two sides of "X or Y?".
        cues = (at for at in range(1, len(row) - 1) if row[at][0].word == "or")
        self.choices = [row[at + side] for at in cues for side in (-1, 1)]


class Alias:
    """One gold answer."""

    def __init__(self, text: str, asked: QuestionTerms) -> None:
        self.text = text
        self.terms = read(_ASIDE.sub("", text))
        words = [term for term in self.terms if term.is_content]
        if asked.person and text.islower() and len(words) == len(self.terms) == 2:
            self.terms = read(text.title())  # a name typed without its capitals
        self.keys = {term.key for term in self.terms}
        self.phrases = phrases(self.terms)
        self.is_list = "and" in self.keys
        # What the question already says shows no knowledge, so it is not required.
        new = [
            phrase for phrase in self.phrases if any(term.key not in asked.keys for term in phrase)
        ]
        # "Nashville, Tennessee" needs only Nashville; Tennessee is its `region`.
        self.needed, self.region = self._split_region(self._essential(new, asked))

    def _essential(self, found: list[Phrase], asked: QuestionTerms) -> list[Phrase]:
        if any(phrase[0].word[0].isdigit() or phrase[0].is_figure for phrase in found):
            found = [phrase for phrase in found if phrase[0].word not in _APPROXIMATIONS]
        if self.is_list or not found:
            return found
        if found[0][0].is_figure and "many" in asked.keys:  # 2,500 shops
            return [phrase for phrase in found if phrase[0].is_figure or is_name(phrase)]
        described = all(term.is_content and term.is_joined for term in self.terms[1:])
        if asked.person and described and is_name(found[-1]):  # Welsh poet Dylan Thomas
            return found[-1:]
        return found

    def _split_region(self, found: list[Phrase]) -> tuple[list[Phrase], list[Phrase]]:
        if len(found) > 1 and is_name(found[0]) and not self.is_list:
            locating = {
                b for a, b in pairwise(self.terms) if a.word in ("in", "as") or "," in b.gap
            }
            for at, phrase in enumerate(found):
                if at and phrase[0] in locating and is_name(phrase):
                    return found[:at], found[at:]
        return found, []
