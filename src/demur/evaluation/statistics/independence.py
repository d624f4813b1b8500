"""Answers to one question rise and fall together, so they are not each a draw of their own."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

# This few questions, each repeated this often on average, are worth a warning.
_FEW, _OFTEN = 10, 3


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
