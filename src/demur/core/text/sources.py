"""A question's passages, split into segments that can be searched and cited."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from demur.core.text.markup import unbroken
from demur.core.text.memory import kept_property
from demur.core.text.names import initials, new_names
from demur.core.text.pieces import stretches
from demur.core.text.segments import Segment, each_segment
from demur.core.text.words import content, words

_PRONOUNS = frozenset(["he", "she", "it", "they", "his", "her", "its", "their", "this", "these"])
_IN_A_WORD = re.compile(r"[\w-]")
_LINE_ENDS = "\n\r\f\u2028\u2029"
MAX_SEGMENTS = 200_000
# With the column names and headings that sentences repeat.
MAX_CHARACTERS_READ = 10_000_000


class TooMuchText(Exception):
    """Its message names the limit."""


def check_amount(count: int = 0, characters: int = 0) -> None:
    if count > MAX_SEGMENTS:
        raise TooMuchText(f"the passages have more than {MAX_SEGMENTS:,} lines or sentences")
    if characters > MAX_CHARACTERS_READ:
        raise TooMuchText(
            f"the passages have more than {MAX_CHARACTERS_READ:,} characters, once each row and "
            "sentence is given its headings"
        )


def check_lines(passages: Sequence[str]) -> None:
    ends = sum(text.count(end) for text in passages for end in _LINE_ENDS)
    check_amount(ends - sum(text.count("\r\n") for text in passages))


def _split(passages: Sequence[str]) -> list[list[Segment]]:
    check_lines(passages)
    split: list[list[Segment]] = [[] for _ in passages]
    count = characters = 0
    for text, found in zip(passages, split, strict=True):
        for segment in each_segment(text):
            count, characters = count + 1, characters + len(segment.statement)
            check_amount(count, characters)
            found.append(segment)
    return split


class Sources:
    def __init__(self, passages: Sequence[str]) -> None:
        self.passages = passages
        self.by_passage = split = _split(passages)
        self.segments = [segment for some in split for segment in some]
        # For each segment, the place of its passage.
        self.passage_of = [place for place, some in enumerate(split) for _ in some]
        self.rows = [segment for segment in self.segments if segment.cells]
        self._known: dict[tuple[str, bool], set[str]] = {}

    @kept_property
    def stems(self) -> set[str]:
        """A hyphen at a line's end may or may not belong to the word, so both readings count."""
        return {
            stem
            for text in self.passages
            for stretch in stretches(text)
            for one in {stretch, unbroken(stretch)}
            for stem in content(one)
        }

    def new_names(self, statement: str, question: str) -> list[str]:
        """The statement's names that neither the passages nor the question have."""
        # Initials are slow to gather, and seldom needed.
        return new_names(statement, self._known_with(question, False)) and new_names(
            statement, self._known_with(question, True)
        )

    def _known_with(self, question: str, has_initials: bool) -> set[str]:
        if (question, has_initials) not in self._known:
            known = self.stems | content(question)
            if has_initials:
                for text in (question, *(one.statement for one in self.segments)):
                    known |= initials(text)
            self._known[question, has_initials] = known
        return self._known[question, has_initials]

    def spell(self, text: str) -> bool:
        """Whether a passage has `text` to the letter, apart from spacing, and as whole words."""
        if not (wanted := " ".join(text.split())):
            return True
        for passage in self._spaced:
            start = passage.find(wanted)
            while start >= 0:
                end = start + len(wanted)
                if not _IN_A_WORD.search(
                    passage[max(start - 1, 0) : start] + passage[end : end + 1]
                ):
                    return True
                start = passage.find(wanted, start + 1)
        return False

    @kept_property
    def _spaced(self) -> list[str]:
        return [" ".join(passage.split()) for passage in self.passages]

    def quoted(self, quote: str) -> Iterator[range]:
        """The segments that hold `quote`, for each place where it occurs.

        Only letters and digits are compared. So read details from the segments, not the quote.
        """
        letters, (text, ends) = "".join(words(quote)), self._letters
        start = text.find(letters) if letters else -1
        while start >= 0:
            first, last = bisect_right(ends, start), bisect_right(ends, start + len(letters) - 1)
            if self.passage_of[first] == self.passage_of[last]:
                yield range(first, last + 1)
            start = text.find(letters, ends[first])

    @kept_property
    def _letters(self) -> tuple[str, list[int]]:
        """The letters and digits, and where each segment's end. An item has its list number."""
        pieces = []
        for at, segment in enumerate(self.segments):
            place = self.passage_of[at]
            start = self.segments[at - 1].end if at and self.passage_of[at - 1] == place else 0
            pieces.append("".join(words(self.passages[place][start : segment.end])))
        return "".join(pieces), list(accumulate(map(len, pieces)))

    def with_antecedent(self, places: range) -> list[Segment]:
        """With the segment before them, which says who "she" is."""
        first = places[0]
        has_one = first and self.passage_of[first - 1] == self.passage_of[first]
        return self.segments[
            first - bool(has_one and refers_back(self.segments[first].statement)) : places.stop
        ]


def refers_back(sentence: str) -> bool:
    return not _PRONOUNS.isdisjoint(words(sentence[:40])[:3])
