"""All that a reply may rest on, each piece with its origin."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import NamedTuple

from demur.core.decision import Citation
from demur.core.passage import Piece, origin_of, piece_of
from demur.core.question import Question
from demur.core.text.names import known_names
from demur.core.text.negation import has_negation
from demur.core.text.sources import check_amount, refers_back
from demur.core.text.words import claim_terms, search_terms
from demur.steps.check.index import Index
from demur.steps.check.records import Field, fields_of, span_of

_STRUCK = re.compile(
    r"(?<!~)~~(?![\s~])(?:[^~\n]|\n(?!\s*\n)|~(?!~)){1,5000}+~~"
    r"|<(s|del|strike)(?:\s[^<>]{0,200})?>(?:[^<]|<(?!/?(?:s|del|strike)\b)){0,5000}+</\1>",
    re.IGNORECASE,
)
# How the PDF reader writes a raised digit. After an amount or a long number, it is no power.
_RAISED = re.compile(r"(?<![\d.,])([$€£]?\d[\d,.]{0,20}+)\^\d\d?\b")
_NEAR_FIELDS = 10
_SHORT_RESULT = 700
# In characters: a named field that is longer holds free text.
_REMARK = 200


class Source(NamedTuple):
    # Such as D2 for the second document.
    name: str
    piece: Piece
    # With blanks in place of what supports nothing, so that offsets still count into the piece.
    text: str
    # Its place among the question's passages, if it is one of them.
    place: int | None
    # The same text. But JSON becomes a statement for each of its `fields`, at these `starts`.
    prose: str
    fields: Sequence[Field]
    starts: Sequence[int]
    # Whether it is a record with free text in it, such as reviews.
    has_remarks: bool


class Evidence:
    def __init__(self, question: Question) -> None:
        self.question = question
        pieces = list(map(piece_of, question.passages))
        if question.system and question.system.strip():
            pieces.append(Piece.of(question.system, "instruction"))
        counts: Counter[str] = Counter()
        self.sources: list[Source] = []
        for at, piece in enumerate(pieces):
            counts[letter := piece.origin[0].upper()] += 1
            place = at if at < len(question.passages) else None
            self.sources.append(_source(f"{letter}{counts[letter]}", piece, place))
        # Without documents or results, the request may be only for a title or a label.
        self.has_facts = any(piece.origin != "instruction" for piece in pieces)
        of_json = {at for at, one in enumerate(self.sources) if one.fields}
        # An excerpt's `passage` is a place in `sources`.
        self.index = index = Index([one.prose for one in self.sources], of_json)
        # The titles and addresses that the sources were given with.
        self.titles = sorted({one for piece in pieces for one in (piece.source, piece.url) if one})
        asked = " ".join([question.text, *self.titles])
        said = [asked, *{text for x in index.excerpts for text in (x.context, x.segment.statement)}]
        # These are slow to gather, and a chat model has no use for them.
        self.known_names = cache(lambda: known_names(said))
        texts = (text for one in self.sources for text in {one.text, one.prose})
        self._written = "\0".join(" ".join(text.split()) for text in texts)
        fields = [field for source in self.sources for field in source.fields]
        # The values of two capitals in JSON.
        self.codes = {field.value for field in fields if re.fullmatch("[A-Z]{2}", field.value)}
        given = {field.key for field in fields if not field.lacks}
        lacked = sorted({field.lacks for field in fields if field.key not in given})
        # By their terms, the names of the JSON fields that are false or null in every record.
        self.lacking = {frozenset(terms): name for name in lacked if (terms := search_terms(name))}
        self._short_results = [
            places
            for source, places in zip(self.sources, index.places, strict=True)
            if places and source.piece.call and len(source.prose) <= _SHORT_RESULT
        ][-_NEAR_FIELDS:]

    def source_of(self, place: int) -> Source:
        return self.sources[self.index.excerpts[place].passage]

    def short_result(self, claim: str) -> Sequence[int]:
        """All of the short result of a tool that is closest to the claim, or else of the last."""
        excerpts, terms = self.index.excerpts, claim_terms(claim)

        def closeness(places: range) -> tuple[int, int]:
            return len(terms & {one for at in places for one in excerpts[at].terms}), places[0]

        return max(self._short_results, key=closeness, default=())

    def with_neighbours(self, place: int) -> Sequence[int]:
        """With the sentences before and after it. A field of JSON has none."""
        return () if self.source_of(place).fields else self._near(place, 1, 2)

    def same_record(self, place: int) -> list[int]:
        """The excerpts around a field of JSON that are of its record, nearest first."""
        excerpts = self.index.excerpts
        near = self._near(place, _NEAR_FIELDS, _NEAR_FIELDS) if self.source_of(place).fields else ()
        found = [at for at in near if excerpts[at].section == excerpts[place].section]
        # A denial of something else reads to the model as a contradiction.
        found = [at for at in found if not has_negation(excerpts[at].segment.statement)]
        return sorted(found, key=lambda at: abs(at - place))

    def _near(self, place: int, before: int, after: int) -> range:
        own = self.index.places[self.index.excerpts[place].passage]
        return range(max(place - before, own.start), min(place + after, own.stop))

    def has_literally(self, text: str) -> bool:
        """Whether a source has `text` to the letter, apart from spacing, and as whole words."""
        wanted = re.escape(" ".join(text.split()))
        # A pattern that starts with plain text is found far sooner.
        whole = rf"{wanted}(?<![\w-]{wanted})(?![\w-])"
        return text in self.titles or not wanted or bool(re.search(whole, self._written))

    def cited_by(self, numbers: Collection[str]) -> set[int] | None:
        """The sources that a reply means by these numbers. None where that cannot be told."""
        given = dict(enumerate(self.sources))
        found = {at: one.piece for at, one in given.items() if one.piece.origin != "instruction"}
        labels = {at: piece.label for at, piece in found.items() if piece.label}
        if not labels and len(found) > 1 and all(one.call is None for one in found.values()):
            labels = {at: given[at].name[1:] for at in found}
        cited = {at for at, label in labels.items() if label in numbers}
        # A number that is no label may be one that a source has inside it.
        has_own = len(found) > len(labels) or any(
            f"[{number}]" in piece for number in numbers for piece in found.values()
        )
        return cited if labels and numbers and (cited or not has_own) else None

    def citations(self, claim: str, places: Sequence[int]) -> list[Citation]:
        """Cite the first of these excerpts, and each other that adds words of the claim.

        Cite a second passage only if it adds a number or a third of the claim's words.
        """
        terms = claim_terms(claim)
        unmet, passages, telling = set(terms), set[int](), list[int]()
        for place in (one for at in places for one in self._with_referent(at, terms)):
            excerpt = self.index.excerpts[place]
            new = unmet & excerpt.terms
            is_much = 3 * len(new) >= len(terms) or any(term[0].isdigit() for term in new)
            if not telling or (new and (is_much or excerpt.passage in passages)):
                telling.append(place)
                passages.add(excerpt.passage)
                unmet -= new
        return list(dict.fromkeys(filter(None, map(self._citation, sorted(telling)))))

    def _with_referent(self, place: int, terms: frozenset[str]) -> list[int]:
        """A sentence that opens with "It" is also found by the words of the one before."""
        excerpt, before = self.index.excerpts[place], self.index.excerpts[place - 1]
        said = excerpt.segment.statement
        leans = excerpt.context.endswith(before.segment.statement) and refers_back(said)
        if leans and len(terms & before.terms) > len(terms & search_terms(said)):
            return [place - 1, place]
        return [place]

    def _citation(self, place: int) -> Citation | None:
        excerpt, source = self.index.excerpts[place], self.source_of(place)
        start, end = excerpt.segment.start, excerpt.segment.end
        if not source.fields:
            return citation(source, start, end, section=excerpt.section)
        field = source.fields[bisect_right(source.starts, start) - 1]
        span = span_of(field, source.prose[start:end], source.text)
        return citation(source, *span, source=field.title, url=field.url)


def citation(cited: Source, start: int, end: int, **about: str | None) -> Citation | None:
    if cited.place is None:
        return None
    span = {"passage": cited.place, "start": start, "end": end, "text": cited.piece[start:end]}
    known = {name: value for name, value in about.items() if value}
    return Citation.model_validate(origin_of(cited.piece) | known | span)


def _in_force(text: str) -> str:
    def without_mark(number: re.Match[str]) -> str:
        is_power = len(number[1]) <= 2 and number[1].isdigit()
        return number[0] if is_power else number[1].ljust(len(number[0]))

    if "~~" in text or "</" in text:
        text = _STRUCK.sub(lambda struck: " " * len(struck[0]), text)
    return _RAISED.sub(without_mark, text) if "^" in text else str(text)


def _source(name: str, piece: Piece, place: int | None) -> Source:
    text = _in_force(piece)
    fields = fields_of(text, (piece.call or "").partition("(")[0])
    check_amount(len(fields))
    lines = [
        f"# {record}\n\n" * (at == 0 and bool(record)) + f"{_in_force(field.statement)}\n\n"
        for record, some in groupby(fields, lambda field: field.record)
        for at, field in enumerate(some)
    ]
    has_remarks = any(len(one.value) > _REMARK and one.value != one.statement for one in fields)
    starts = [0, *accumulate(map(len, lines[:-1]))]
    return Source(name, piece, text, place, "".join(lines) or text, fields, starts, has_remarks)
