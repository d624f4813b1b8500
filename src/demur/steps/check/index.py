"""Searching the passages for the few sentences that bear on a claim."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from demur.core.text.markup import plain
from demur.core.text.pieces import piece_spans
from demur.core.text.quantity_changes import Rows
from demur.core.text.segments import Segment, leads
from demur.core.text.sources import check_amount, check_lines, refers_back, split_passages
from demur.core.text.words import claim_terms, search_terms
from demur.steps.check.holders import Holders

_LONGEST_EXCERPT = 450
_LONGEST_CONTEXT = 160
# A word that the evidence already has is worth this share of one that it lacks.
_REPEAT = 0.25
# An excerpt with no new word must be worth this share of the whole claim.
_LEAST_GAIN = 0.1
# An app's instructions and its best passages come again and again. Up to this length, and this
# many of them, they are read once.
_RECURRING, _REMEMBERED = 8_000, 512
# The fields of an `Excerpt` after its passage.
_Unplaced = tuple[Segment, str, str, frozenset[str], str]


class Excerpt(NamedTuple):
    """A sentence or row of a passage, or a piece of a very long one."""

    passage: int
    segment: Segment
    # With its heading, or the sentence that its "it" refers to.
    text: str
    context: str
    terms: frozenset[str]
    # The last heading before it.
    section: str = ""


class Index:
    def __init__(self, passages: Sequence[str], of_json: Set[int]) -> None:
        """`of_json` are the passages made from JSON, in which "it" is never the line before."""
        self.excerpts: list[Excerpt] = []
        # For each term, the places of the excerpts that have it.
        self.holding: dict[str, list[int]] = defaultdict(list)
        # For each passage, the places of its excerpts.
        self.places: list[range] = []
        self.rows = Rows()
        characters = 0
        check_lines(passages)
        for at, text in enumerate(passages):
            first = len(self.excerpts)
            rows, excerpts = (_recalled if len(text) <= _RECURRING else _read)(text, at in of_json)
            for one in excerpts:
                characters += len(one[1])
                check_amount((place := len(self.excerpts)) + 1, characters)
                self.excerpts.append(excerpt := Excerpt(at, *one))
                for term in excerpt.terms:
                    self.holding[term].append(place)
            self.places.append(range(first, len(self.excerpts)))
            self.rows += rows
        self._holders = Holders(self.holding, [one.passage for one in self.excerpts])

    def search(
        self, claim: str, *, most: int, characters: int, among: Set[int] | None = None
    ) -> list[int]:
        """The places of the excerpts that together have most of its rarer words, best first.

        Past `most`, only one that adds a word is taken. `among` are the passages to search.
        """
        worth, candidates = self._holders.candidates(sorted(claim_terms(claim)), among)

        excerpts = self.excerpts
        shared = {at: sorted(excerpts[at].terms.intersection(worth)) for at in sorted(candidates)}
        chosen: list[int] = []
        least, unmet = _LEAST_GAIN * sum(worth.values()), set(worth)
        while shared:
            gains = {at: sum(map(worth.__getitem__, terms)) for at, terms in shared.items()}
            best = max(gains, key=gains.__getitem__)
            if chosen and gains[best] < least and unmet.isdisjoint(shared[best]):
                break
            chosen.append(best)
            unmet.difference_update(shared[best])
            characters -= len(said := excerpts[best].text)
            for term in shared[best]:
                worth[term] *= _REPEAT
            shared = {
                at: terms
                for at, terms in shared.items()
                if (len(chosen) < most or not unmet.isdisjoint(terms))
                and len(excerpts[at].text) <= characters
                and excerpts[at].text != said
            }
        return chosen

    def premise(self, places: Sequence[int]) -> str:
        """In the passages' own order, with no context given twice."""
        texts: dict[str, None] = {}
        context = None
        for place in sorted(places):
            excerpt = self.excerpts[place]
            is_given = excerpt.context == context
            is_given |= any(text.endswith(excerpt.context) for text in texts)
            context = excerpt.context
            text = excerpt.segment.statement if is_given else excerpt.text
            texts[text if text[-1] in ".!?:。" else f"{text}."] = None
        return " ".join(texts)


@lru_cache(_REMEMBERED)
def _recalled(text: str, is_json: bool) -> tuple[list[Segment], Iterable[_Unplaced]]:
    rows, excerpts = _read(text, is_json)
    return rows, list(excerpts)


def _read(text: str, is_json: bool) -> tuple[list[Segment], Iterable[_Unplaced]]:
    """The rows of its tables, and its excerpts."""
    (split,) = split_passages([text])
    return [one for one in split if one.cells], _excerpts(text, split, is_json)


def _excerpts(text: str, split: list[Segment], is_json: bool) -> Iterator[_Unplaced]:
    lead_of = leads(split)
    # What lies under a heading or a table's header repeats it, and is better evidence.
    repeated = {split[lead] for lead in lead_of if lead is not None}
    repeated |= {segment.header for segment in split if segment.header}
    section = ""
    for at, (segment, lead) in enumerate(zip(split, lead_of, strict=True)):
        section = segment.statement[:_LONGEST_CONTEXT] if segment.kind == "heading" else section
        is_title = segment.kind in ("heading", "header") and len(segment.statement) < 40
        if is_title and segment in repeated:
            continue
        above = "" if lead is None else split[lead].statement[-_LONGEST_EXCERPT:].rstrip(":") + ":"
        before = split[at - 1].statement if at and lead != at - 1 else ""
        if not is_json and refers_back(segment.statement) and len(before) <= _LONGEST_CONTEXT:
            above = f"{above} {before}".strip()
        context = above[-2 * _LONGEST_CONTEXT :]
        for piece in _cut(segment, text):
            whole = f"{context} {piece.statement}".strip()
            # Each term is held once, however many sentences have it.
            terms = frozenset(map(sys.intern, search_terms(whole)))
            yield piece, whole, context, terms, section


def _cut(segment: Segment, passage: str) -> Iterator[Segment]:
    if len(segment.statement) <= _LONGEST_EXCERPT:
        yield segment
        return
    text = passage[segment.start : segment.end]
    for start, end in piece_spans(text, _LONGEST_EXCERPT):
        if said := plain(text[start:end]):
            yield Segment(segment.start + start, segment.start + end, "sentence", said)
