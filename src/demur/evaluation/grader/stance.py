"""Which terms an answer asserts, as against denying them or offering them as one guess of several."""

from collections.abc import Iterator, Set
from itertools import pairwise

from demur.evaluation.grader.words import ARTICLES, Term, word_set

# These deny the rest of their clause.
_NEGATORS = word_set("not no never neither nor except excluding unlike instead than without")
# These deny their whole clause: "Paris is wrong".
_VERDICTS = word_set("wrong incorrect false untrue mistake mistaken myth misconception")
_AUXILIARIES = word_set("is are was were do does did has have had can ca could will wo would")
_CONTRASTS = word_set("but however although though while whereas because")
_GUESSES = word_set("maybe perhaps possibly alternatively")

Pairs = Set[tuple[str, str]]


def pairs(terms: list[Term]) -> set[tuple[str, str]]:
    return set(pairwise(["", *(term.key for term in terms), ""]))


def unasserted(terms: list[Term], quoted: Pairs) -> set[int]:
    """Positions of the terms that are denied or hedged.

    A cue does not count where it is `quoted`: followed by the same word as in the question or the
    gold answer, as in "No Country for Old Men".
    """
    found: set[int] = set()
    previous = range(0)
    for clause in _clauses(terms):
        denied_from = clause.stop
        for at in clause:
            word = terms[at].word
            after = terms[at + 1].key if at + 1 in clause else ""
            if (terms[at].key, after) in quoted:
                continue
            if word in _VERDICTS or (word == "not" and terms[at - 1].word in _AUXILIARIES):
                denied_from = clause.start
            elif word in _NEGATORS and after not in ("only", "just"):
                denied_from = min(denied_from, at + 1)
            elif word == "or" or (word in _GUESSES and at == clause.start > 0):
                denied_from = min(denied_from, at + 1)
                found.update(_alternatives_before(terms, at))
            if word in _VERDICTS | {"no"} and len(clause) == 1:  # "Paris? No, Lyon."
                found.update(previous)
        found.update(range(denied_from, clause.stop))
        previous = clause
    return found


def _clauses(terms: list[Term]) -> Iterator[range]:
    starts = [at for at, term in enumerate(terms) if term.opens_clause or term.word in _CONTRASTS]
    return (range(start, stop) for start, stop in pairwise([*starts, len(terms)]))


def _alternatives_before(terms: list[Term], cue: int) -> Iterator[int]:
    """The list that ends at an "or": back to a function word or the sentence's start."""
    for at in range(cue - 1, -1, -1):
        term = terms[at]
        if term.word in _GUESSES or not (term.is_content or term.word in ARTICLES):
            return
        yield at
        if term.opens_sentence:
            return
