"""The phrases of a reply that count, indexed so that a search does not read the whole reply."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Set
from functools import cached_property
from itertools import pairwise, product

from demur.core.text.figures import gives_year_of, measure, same_figure
from demur.core.text.terms import Date, Term
from demur.evaluation.grading.rules.gold import QuestionTerms
from demur.evaluation.grading.rules.names import Name, Phrase, same_name
from demur.evaluation.grading.rules.namesakes import Namesakes
from demur.evaluation.grading.rules.runs import Runs


class Asserted:
    def __init__(self, phrases: list[Phrase], discounted: Set[Term], asked: QuestionTerms) -> None:
        self.discounted = discounted
        self._phrases, self._asked = phrases, asked
        self._terms = [term for phrase in phrases for term in phrase]
        self._ends: dict[int, set[str]] = {}
        self._named: dict[tuple[Name, frozenset[str], bool], bool] = {}

    @cached_property
    def terms(self) -> set[Term]:
        return set(self._terms)

    @cached_property
    def first_places(self) -> dict[str, int]:
        return {term.key: at for at, term in reversed(list(enumerate(self._terms)))}

    @cached_property
    def roots(self) -> set[str]:
        return {term.root for term in self._terms}

    @cached_property
    def inflected_roots(self) -> set[str]:
        """Of the words that stand alone, and could be another form of a name."""
        alone = (phrase[0] for phrase in self._phrases if len(phrase) == 1)
        return {term.root for term in alone if not term.capital or term.word.endswith("ism")}

    @cached_property
    def placed_in_a_region(self) -> set[str]:
        return {
            place[-1].key
            for place, region in pairwise(self._phrases)
            if region[0].gap == ", " and region[0].capital
            if len(region[0].word) > 3  # shorter ones are abbreviations
        }

    def spells(self, wanted: Phrase) -> bool:
        """Whether whole phrases in a row spell `wanted`, whatever their case and spacing."""
        runs = self._runs.spelling(_spelling(wanted))
        return any(stop - start <= len(wanted) + 1 for start, stop in runs)

    @cached_property
    def _runs(self) -> Runs:
        return Runs(map(_spelling, self._phrases))

    def has_at_an_end(self, wanted: Phrase) -> bool:
        """Whether `wanted` starts or ends a name that has no number. One word is no such name."""
        length = len(wanted)
        if length not in self._ends:
            self._ends[length] = {
                _spelling(end)
                for phrase in self._phrases
                if max(length, len(phrase)) > 1 and not any(t.is_figure and t.gap for t in phrase)
                for end in (phrase[:length], phrase[-length:])
            }
        return _spelling(wanted) in self._ends[length]

    @cached_property
    def namesakes(self) -> Namesakes:
        return Namesakes(map(Name.of, self._phrases))

    def has_name(self, wanted: Phrase, padding: frozenset[str], person: bool) -> bool:
        gold, asked = Name.of(wanted), self._asked.keys
        if (search := (gold, padding, person)) not in self._named:
            self._named[search] = any(
                same_name(gold, said, asked, padding, person) for said in self.namesakes.of(gold)
            )
        return self._named[search]

    def has_figure(self, wanted: Term) -> bool:
        alike = (term for key in self._values(wanted) for term in self._figures.get(key, ()))
        if any(same_figure(wanted, term, self._asked.unit) for term in alike):
            return True
        if wanted.date is None or self._asked.exact_date:
            return False
        rivals = [date for year in (wanted.date.year, None) for date in self._dates.get(year, ())]
        return gives_year_of(wanted.date, rivals)

    def _values(self, figure: Term) -> Iterator[Hashable]:
        """Two figures can agree only if they share one of these."""
        if figure.date:
            yield figure.date
        if figure.amount is not None:
            yield figure.amount
            if unit := figure.unit or self._asked.unit:
                yield measure(figure.amount, unit)

    @cached_property
    def _figures(self) -> dict[Hashable, list[Term]]:
        found = defaultdict(list)
        for term in {(t.amount, t.unit, t.date): t for t in self._terms if t.is_figure}.values():
            less_exact = product(*((field, None) for field in term.date)) if term.date else ()
            for key in {*self._values(term), *less_exact}:
                found[key].append(term)
        return found

    @cached_property
    def _dates(self) -> dict[int | None, set[Date]]:
        return dates_by_year(self._terms)


def dates_by_year(terms: list[Term]) -> dict[int | None, set[Date]]:
    found = defaultdict(set)
    for term in terms:
        if term.date:
            found[term.date.year].add(term.date)
    return found


def _spelling(phrase: Phrase) -> str:
    # A number keeps its edges, so that "1 5" does not spell 15.
    return "".join(f"<{term.key}>" if term.is_figure else term.key for term in phrase)
