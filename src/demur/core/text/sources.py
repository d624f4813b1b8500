"""Splitting a question's passages, within limits on how much is read."""

from collections.abc import Sequence

from demur.core.text.segments import Segment, each_segment
from demur.core.text.words import words

_PRONOUNS = frozenset(["he", "she", "it", "they", "his", "her", "its", "their", "this", "these"])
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
    check_amount(sum(len(text.splitlines()) for text in passages))


def split_passages(passages: Sequence[str]) -> list[list[Segment]]:
    check_lines(passages)
    split: list[list[Segment]] = [[] for _ in passages]
    count = characters = 0
    for text, found in zip(passages, split, strict=True):
        for segment in each_segment(text):
            count, characters = count + 1, characters + len(segment.statement)
            check_amount(count, characters)
            found.append(segment)
    return split


def refers_back(sentence: str) -> bool:
    return not _PRONOUNS.isdisjoint(words(sentence[:40])[:3])
