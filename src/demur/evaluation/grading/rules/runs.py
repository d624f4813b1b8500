"""Finding where pieces in a row spell a text, without reading them all again for each text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

# A long text is looked up by its start.
_INDEXED_CHARACTERS = 64


class Runs:
    def __init__(self, pieces: Iterable[str]) -> None:
        listed = list(pieces)
        self._text = "".join(listed)
        # Each piece's place in the row, by the offset at which it starts.
        self._places = {at: n for n, at in enumerate(accumulate(map(len, listed), initial=0))}
        self._by_length: dict[int, dict[str, list[int]]] = {}

    def spelling(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and stop of each run of whole pieces that spells `text`."""
        length = len(text)
        if length not in self._by_length:
            starts = self._by_length[length] = defaultdict(list)
            for at in self._places:
                if at + length in self._places:
                    starts[self._text[at : at + min(length, _INDEXED_CHARACTERS)]].append(at)
        for at in self._by_length[length].get(text[:_INDEXED_CHARACTERS], ()):
            if self._text.startswith(text, at):
                yield self._places[at], self._places[at + length]
