"""Answers to one question rise and fall together, so they are not each a draw of their own."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

Row = TypeVar("Row")

# This few questions, each repeated this often on average, are worth a warning.
_FEW, _OFTEN = 10, 3


def one_of_each(
    rows: list[Row], ties: Callable[[Row], Sequence[str]], lot: Callable[[Row], str]
) -> list[Row]:
    """One of the rows that share a tie: the one with the lowest `lot`, which must see no label."""
    every = [tie for row in rows for tie in ties(row)]
    if len(set(every)) == len(every):
        return rows
    seen: set[str] = set()
    picked = []
    for place in sorted(range(len(rows)), key=lambda place: lot(rows[place])):
        if seen.isdisjoint(ties(rows[place])):
            picked.append(place)
        seen.update(ties(rows[place]))
    return [rows[place] for place in sorted(picked)]


def carried_by_a_few(answers: Sequence[tuple[str, bool]]) -> str | None:
    """A sentence, if a few questions make half of these pairs of question and being right, or
    half of the wrong ones."""
    wrong = [asked for asked, correct in answers if not correct]
    return _carried((asked for asked, _ in answers), "answers") or _carried(wrong, "wrong answers")


def _carried(questions: Iterable[str], what: str) -> str | None:
    counts = Counter(questions)
    commonest = accumulate(count for _, count in counts.most_common(_FEW))
    for few, covered in enumerate(commonest, 1):
        if 2 * covered >= counts.total():
            who = "1 question makes" if few == 1 else f"{few} questions make"
            is_repeated = covered >= _OFTEN * few
            return f"{who} {covered:,} of the {counts.total():,} {what}" if is_repeated else None
    return None
