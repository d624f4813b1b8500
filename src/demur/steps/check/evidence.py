"""All that a reply may rest on, each piece with its origin."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from demur.core.decision import Citation
from demur.core.passage import Piece, origin_of, piece_of
from demur.core.question import Question
from demur.core.text.memory import kept_property
from demur.core.text.negation import has_negation
from demur.core.text.sources import Sources, check_amount
from demur.core.text.words import search_terms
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


class _Prose(NamedTuple):
    text: str
    # Of JSON: its fields, and where each one's statement starts in the text.
    fields: Sequence[Field] = ()
    starts: Sequence[int] = ()
    has_remarks: bool = False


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
            self.sources.append(Source(f"{letter}{counts[letter]}", piece, _in_force(piece), place))

    @kept_property
    def _prose(self) -> list[_Prose]:
        return [
            _as_prose(source.text, (source.piece.call or "").partition("(")[0])
            for source in self.sources
        ]

    @kept_property
    def index(self) -> Index:
        """An excerpt's `passage` is a place in `sources`."""
        of_json = {at for at, one in enumerate(self._prose) if one.fields}
        return Index(Sources([one.text for one in self._prose]), of_json)

    @kept_property
    def titles(self) -> list[str]:
        """The titles and addresses that the sources were given with."""
        found = (one for source in self.sources for one in (source.piece.source, source.piece.url))
        return list(dict.fromkeys(filter(None, found)))

    @kept_property
    def lacking(self) -> dict[frozenset[str], str]:
        """By their terms, the names of the JSON fields that are false or null in every record."""
        fields = [field for prose in self._prose for field in prose.fields]
        given = {field.key for field in fields if not field.lacks}
        names = {field.lacks for field in fields if field.key not in given}
        return {frozenset(terms): name for name in sorted(names) if (terms := search_terms(name))}

    @kept_property
    def codes(self) -> set[str]:
        """The values of two capitals in JSON."""
        values = (field.value for prose in self._prose for field in prose.fields)
        return {value for value in values if re.fullmatch("[A-Z]{2}", value)}

    def has_remarks(self, place: int) -> bool:
        """Whether the excerpt is of a record with free text in it, such as reviews."""
        return self._prose[self.index.excerpts[place].passage].has_remarks

    def short_result(self, claim: str) -> list[int]:
        """All of the short result of a tool that is closest to the claim, or else of the last."""
        excerpts, terms = self.index.excerpts, search_terms(claim)

        def closeness(places: list[int]) -> tuple[int, int]:
            return len(terms & {one for at in places for one in excerpts[at].terms}), places[0]

        return max(self._short_results, key=closeness, default=[])

    @kept_property
    def _short_results(self) -> list[list[int]]:
        found: dict[int, list[int]] = {}
        for place, one in enumerate(self.index.excerpts):
            is_short = len(self._prose[one.passage].text) <= _SHORT_RESULT
            if is_short and self.sources[one.passage].piece.call:
                found.setdefault(one.passage, []).append(place)
        return list(found.values())[-_NEAR_FIELDS:]

    def with_neighbours(self, place: int) -> list[int]:
        """With the sentences before and after it. A field of JSON has none."""
        excerpts, passage = self.index.excerpts, self.index.excerpts[place].passage
        near = range(max(place - 1, 0), min(place + 2, len(excerpts)))
        return (
            []
            if self._prose[passage].fields
            else [at for at in near if excerpts[at].passage == passage]
        )

    def same_record(self, place: int) -> list[int]:
        """The excerpts around a field of JSON that are of its record, nearest first."""
        excerpts, own = self.index.excerpts, self.index.excerpts[place]
        if not self._prose[own.passage].fields:
            return []
        near = range(max(place - _NEAR_FIELDS, 0), min(place + _NEAR_FIELDS, len(excerpts)))
        found = [at for at in near if excerpts[at].passage == own.passage]
        found = [at for at in found if excerpts[at].section == own.section]
        # A denial of something else reads to the model as a contradiction.
        found = [at for at in found if not has_negation(excerpts[at].segment.statement)]
        return sorted(found, key=lambda at: abs(at - place))

    def has_literally(self, text: str) -> bool:
        return text in self.titles or self.index.sources.spell(text) or self._written.spell(text)

    @kept_property
    def _written(self) -> Sources:
        pairs = zip(self.sources, self._prose, strict=True)
        return Sources([source.text for source, prose in pairs if prose.fields])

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
        terms = search_terms(claim)
        unmet, passages, telling = set(terms), set[int](), list[int]()
        for place in places:
            excerpt = self.index.excerpts[place]
            new = unmet & excerpt.terms
            is_much = 3 * len(new) >= len(terms) or any(term[0].isdigit() for term in new)
            if not telling or (new and (is_much or excerpt.passage in passages)):
                telling.append(place)
                passages.add(excerpt.passage)
                unmet -= new
        return list(dict.fromkeys(filter(None, map(self._citation, sorted(telling)))))

    def _citation(self, place: int) -> Citation | None:
        excerpt = self.index.excerpts[place]
        source, prose = self.sources[excerpt.passage], self._prose[excerpt.passage]
        start, end = excerpt.segment.start, excerpt.segment.end
        if not prose.fields:
            return citation(source, start, end, section=excerpt.section)
        field = prose.fields[bisect_right(prose.starts, start) - 1]
        span = span_of(field, prose.text[start:end], source.text)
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


def _as_prose(text: str, tool: str) -> _Prose:
    if not (fields := fields_of(text, tool)):
        return _Prose(text)
    check_amount(len(fields))
    lines = [
        f"# {record}\n\n" * (at == 0 and bool(record)) + f"{_in_force(field.statement)}\n\n"
        for record, some in groupby(fields, lambda field: field.record)
        for at, field in enumerate(some)
    ]
    has_remarks = any(len(one.value) > _REMARK and one.value != one.statement for one in fields)
    return _Prose("".join(lines), fields, [0, *accumulate(map(len, lines[:-1]))], has_remarks)
