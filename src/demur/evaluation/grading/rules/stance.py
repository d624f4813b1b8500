"""Which terms an answer denies, or offers as one guess of several."""

from collections.abc import Iterator, Set
from itertools import pairwise

from demur.core.text.terms import ARTICLES, Term, word_set

# These deny the rest of their clause.
_NEGATORS = word_set("not no never neither nor except excluding unlike instead than whether")
# These deny their whole clause: "Paris is wrong".
_VERDICTS = word_set("wrong incorrect false untrue unlikely mistake mistaken myth misconception")
_AUXILIARIES = word_set("is are was were do does did has have had can ca could will wo would")
_CONTRASTS = word_set("but however although though while whereas because")
_SUBORDINATORS = word_set("that which who when where")
_GUESSES = word_set("maybe perhaps possibly alternatively")
# These make the next figure a limit, not the value.
_BOUNDS = word_set("over under above below before after")
_COMPARATIVES = word_set("more less fewer")
_AGREEMENTS = word_set("true correct right")

Pairs = Set[tuple[str, str]]


def pairs(terms: list[Term]) -> set[tuple[str, str]]:
    return set(pairwise([*(term.key for term in terms), ""]))


def denied(terms: list[Term], quoted: Pairs) -> set[Term]:
    """The terms under a negation.

    A cue does not count where it is `quoted`: followed by the same word as in the question or the
    gold answer, as in "No Country for Old Men".
    """
    found: set[Term] = set()
    previous: list[Term] = []
    for clause in clauses(terms):
        start, subject = len(clause), 0
        for at, term in enumerate(clause):
            after = clause[at + 1] if at + 1 < len(clause) else None
            if term.word in _SUBORDINATORS:
                subject = at
            if term.word in ("over", "above") and ("more", "than") in quoted:
                continue
            if (term.key, after.key if after else "") in quoted or _in_title(clause, at):
                continue
            if term.word in _VERDICTS:
                start = 0
            elif _negates(term, after.word if after else ""):
                # "Paris is not the capital" denies its subject too.
                verbal = term.word in ("not", "never") and clause[at - 1].word in _AUXILIARIES
                start = min(start, subject if verbal else at + 1)
            elif after and after.is_figure and term.word in _BOUNDS:
                found.add(after)
        if previous and previous[-1] in found and clause[0].gap == " (":
            start = 0
        found.update(clause[start:])
        if _retracts(clause, quoted):
            found.update(previous)
        previous = clause
    return found


def _retracts(clause: list[Term], quoted: Pairs) -> bool:
    """Whether the clause only takes back the one before: "Paris? No", "but that is wrong"."""
    said = [term.word for term in clause if term.is_content and term.word not in _CONTRASTS]
    if said == ["no"] or (said[:-1] == ["not"] and said[-1] in _AGREEMENTS):
        return (said[-1], "") not in quoted
    return len(said) == 1 and said[0] in _VERDICTS and (said[0], "") not in quoted


def _negates(term: Term, after: str) -> bool:
    if term.word in _COMPARATIVES:
        return after == "than"
    return term.word in _NEGATORS and after not in ("only", "just")


def _in_title(clause: list[Term], at: int) -> bool:
    """Whether the term lies in a capitalised title that opens with a quotation mark."""
    for term in reversed(clause[max(0, at - 4) : at + 1]):
        if term.gap.endswith((' "', '\n"', "“")):
            return term.capital
        if not term.is_joined or not (term.capital or term.word == "not"):
            break
    return False


def clauses(terms: list[Term]) -> Iterator[list[Term]]:
    starts = [at for at, term in enumerate(terms) if term.opens_clause or term.word in _CONTRASTS]
    return (terms[start:stop] for start, stop in pairwise([*starts, len(terms)]))


def list_length(terms: list[Term]) -> int:
    """How many items the text lists, if it is nothing but short items: "Mars, Venus and Saturn"."""
    items = list(clauses(terms))
    bare = all(term.is_content or term.word in ARTICLES or term.word == "and" for term in terms)
    if not bare or any(len(item) > 4 for item in items):
        return 0
    return len(items) + sum(term.word == "and" and not term.opens_clause for term in terms)


def alternatives(terms: list[Term]) -> Iterator[list[Term]]:
    """Each group of terms offered side by side: "Paris or Lyon", "Paris/Lyon", "5 to 10"."""
    for at in range(1, len(terms)):
        before, term = terms[at - 1], terms[at]
        if term.word == "or" or (term.word in _GUESSES and term.opens_clause):
            yield _item(terms, at - 1, -1) + _item(terms, at + 1, 1)
        elif term.gap.strip() in ("/", "?") and before.capital and term.capital:
            yield [before, term]
        elif at > 2 and (terms[at - 3].word, before.word) == ("between", "and"):
            if term.is_figure:
                yield [terms[at - 2], term]
        elif _is_quantity(term):
            if _is_quantity(before) and term.gap.strip() in ("-", "/", ","):
                yield [before, term]
            elif at > 1 and before.word in ("to", "and") and _is_quantity(terms[at - 2]):
                yield [terms[at - 2], term]


def _is_quantity(term: Term) -> bool:
    return term.amount is not None and term.date is None


def _item(terms: list[Term], at: int, step: int) -> list[Term]:
    """The nearest words in one direction, as far as a function word or the sentence's end."""
    item: list[Term] = []
    while 0 <= at < len(terms) and (term := terms[at]).word != "or":
        if item and (term.opens_clause if step > 0 else terms[at + 1].opens_sentence):
            break
        if term.word in _GUESSES and term.opens_clause:
            break
        if term.is_content or len(term.word) == 1:
            item.append(term)
        elif item and term.word not in ARTICLES:
            break
        at += step
    return item
