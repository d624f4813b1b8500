"""A reply's terms in their order, for the rules that look at what stands beside a gold word."""

from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cached_property
from itertools import pairwise

from demur.core.text.terms import ARTICLES, Term
from demur.evaluation.grading.rules.runs import Runs
from demur.evaluation.grading.rules.stance import clauses


class Wording:
    def __init__(self, terms: list[Term], expected: Set[str]) -> None:
        self._terms, self._expected = terms, expected
        self._replaced: dict[tuple[int, tuple[str, ...]], bool] = {}

    def places(self, wanted: list[Term]) -> Iterator[tuple[int, int]]:
        """The start and stop of each run of terms that has the keys of `wanted`."""
        return self._runs.spelling("".join(map(_piece, wanted)))

    @cached_property
    def _runs(self) -> Runs:
        return Runs(map(_piece, self._terms))

    @cached_property
    def clause_of(self) -> dict[Term, list[Term]]:
        return {term: clause for clause in clauses(self._terms) for term in clause}

    def replaces(self, gold: list[Term], absent: Set[Term]) -> bool:
        """Whether another word stands in an absent one's place: "carbon monoxide" for "dioxide"."""
        for way in (1, -1):
            wanted = _without_articles(gold)[::way]
            content = [at for at, term in enumerate(wanted) if term.is_content]
            for start, stop in pairwise(content):
                if wanted[stop] in absent and wanted[start] not in absent:
                    lead = tuple(term.root for term in wanted[start:stop])
                    if (way, lead) not in self._replaced:
                        self._replaced[way, lead] = self._always_strays(lead, way)
                    if self._replaced[way, lead]:
                        return True
        return False

    def _always_strays(self, lead: tuple[str, ...], way: int) -> bool:
        """Whether each use of the first word goes on with the rest, and then an unexpected word."""
        said, places = self._by_root[way]
        uses = (said[at : at + len(lead) + 1] for at in places.get(lead[0], ()))
        return lead[0] in places and all(
            tuple(term.root for term in use[:-1]) == lead
            and use[-1].is_content
            and use[-1].key not in self._expected
            for use in uses
        )

    @cached_property
    def _by_root(self) -> dict[int, tuple[list[Term], dict[str, list[int]]]]:
        """Forwards and backwards: the terms, and the places of each root among them."""
        ways = {}
        for way in (1, -1):
            said, places = _without_articles(self._terms)[::way], defaultdict(list)
            for at, term in enumerate(said):
                places[term.root].append(at)
            ways[way] = said, dict(places)
        return ways


def _piece(term: Term) -> str:
    return f"{term.key}\0"


def _without_articles(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.word not in ARTICLES]
