"""A question's passages, split into segments that can be searched and cited."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from demur.core.text.markup import unbroken
from demur.core.text.names import initials, new_names
from demur.core.text.segments import Segment, segments
from demur.core.text.words import content, words

_PRONOUNS = frozenset(["he", "she", "it", "they", "his", "her", "its", "their", "this", "these"])


class Sources:
    def __init__(self, passages: Sequence[str]) -> None:
        self.passages = passages
        self.by_passage = split = [segments(passage) for passage in passages]
        self.segments = [segment for some in split for segment in some]
        # For each segment, the place of its passage.
        self.passage_of = [place for place, some in enumerate(split) for _ in some]
        self.rows = [segment for segment in self.segments if segment.cells]

    @cached_property
    def stems(self) -> set[str]:
        """A hyphen at a line's end may or may not belong to the word, so both readings count."""
        return {
            stem
            for text in self.passages
            for one in {text, unbroken(text)}
            for stem in content(one)
        }

    @cached_property
    def _initials(self) -> set[str]:
        return {letters for segment in self.segments for letters in initials(segment.statement)}

    def new_names(self, statement: str, question: str) -> list[str]:
        """The statement's names that neither the passages nor the question have."""
        known = self.stems | content(question)
        # Initials are slow to gather, and seldom needed.
        return new_names(statement, known) and new_names(
            statement, known | self._initials | initials(question)
        )

    def spell(self, text: str) -> bool:
        """Whether a passage has `text` to the letter, apart from spacing, and as whole words."""
        spaced = r"\s+".join(map(re.escape, text.split()))
        pattern = re.compile(rf"(?<![\w-]){spaced}(?![\w-])")
        return not spaced or any(map(pattern.search, self.passages))

    def quoted(self, quote: str) -> Iterator[range]:
        """The segments that hold `quote`, for each place where it occurs.

        Only letters and digits are compared. So judge by the segments, and never by the quote.
        """
        letters, (text, ends) = "".join(words(quote)), self._letters
        start = text.find(letters) if letters else -1
        while start >= 0:
            first, last = bisect_right(ends, start), bisect_right(ends, start + len(letters) - 1)
            if self.passage_of[first] == self.passage_of[last]:
                yield range(first, last + 1)
            start = text.find(letters, ends[first])

    @cached_property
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
