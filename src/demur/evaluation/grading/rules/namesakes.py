"""Which of a reply's names could be a gold name, so that the rest need not be compared with it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from demur.evaluation.grading.rules.names import Name


class Namesakes:
    def __init__(self, names: Iterable[Name]) -> None:
        self._by_key: dict[str, list[Name]] = defaultdict(list)
        self._by_first: dict[str, list[Name]] = defaultdict(list)
        self._unspaced: dict[str, list[Name]] = defaultdict(list)
        for name in dict.fromkeys(name for name in names if name.core):
            self._by_first[name.core[0]].append(name)
            for key in name.keys:
                self._by_key[key].append(name)
                if name.is_unspaced:
                    self._unspaced[key].append(name)
        self.keys = frozenset(self._by_key)
        self._sorted, self._sorted_unspaced = sorted(self._by_key), sorted(self._unspaced)
        self._lengths = set(map(len, self._by_key))

    def of(self, gold: Name) -> Iterator[Name]:
        """Every name that `same_name` would accept, and some others."""
        searches = [self._with_last_word(gold)]
        if len(gold.core) > 1:
            searches.append(self._with_given_name(gold))
        if gold.numbers:
            fewest = min((self._by_key.get(number, []) for number in gold.numbers), key=len)
            searches.append(iter(fewest))
        # Each search finds all such names, so the shortest may end the others.
        return chain.from_iterable(zip(*searches, strict=False))

    def _with_last_word(self, gold: Name) -> Iterator[Name]:
        for ending in {gold.spelled[-length:] for length in self._lengths}:
            yield from self._by_key.get(ending, ())
        for key in _starting_with(gold.core[-1], self._sorted_unspaced):
            yield from self._unspaced[key]

    def _with_given_name(self, gold: Name) -> Iterator[Name]:
        yield from self._by_first.get(gold.core[-1], ())  # a surname alone
        given = gold.core[:-1]
        for word in {"".join(word[0] for word in given), *given}:
            for start in {word[:length] for length in self._lengths}:
                yield from self._by_key.get(start, ())
        for word in set(given):
            for key in _starting_with(word, self._sorted):
                yield from self._by_key[key]


def _starting_with(start: str, keys: list[str]) -> Iterator[str]:
    for at in range(bisect_left(keys, start), len(keys)):
        if not keys[at].startswith(start):
            return
        yield keys[at]
