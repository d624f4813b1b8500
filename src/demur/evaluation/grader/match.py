"""Whether an open answer gives one of the gold answers."""

from collections.abc import Sequence

from demur.evaluation.grader.figures import read, same_figure, unit_asked
from demur.evaluation.grader.stance import pairs, unasserted
from demur.evaluation.grader.words import ARTICLES


def is_correct(question: str, gold: Sequence[str], answer: str) -> bool:
    asked, said = read(question), read(answer)
    unit = unit_asked(asked)
    for alias in gold:
        terms = read(alias)
        denied = unasserted(said, pairs(terms))
        wanted = [term for term in terms if term.word not in ARTICLES] or terms
        kept = [(at, term) for at, term in enumerate(said) if term.word not in ARTICLES]
        for start in range(len(kept) - len(wanted) + 1 if wanted else 0):
            if all(
                at not in denied
                and (same_figure(want, term, unit) if want.is_figure else want.key == term.key)
                for want, (at, term) in zip(wanted, kept[start : start + len(wanted)], strict=True)
            ):
                return True
    return False
