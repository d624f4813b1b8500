"""What a reply asserts, searched for one phrase of a gold answer at a time."""

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from demur.core.text.figures import contradicts, read
from demur.core.text.terms import Term
from demur.evaluation.grading.rules.asserted import Asserted, dates_by_year
from demur.evaluation.grading.rules.gold import Alias, QuestionTerms
from demur.evaluation.grading.rules.names import DISTINGUISHING, TITLES, Phrase, is_name, phrases
from demur.evaluation.grading.rules.stance import alternatives, cues, denied, pairs
from demur.evaluation.grading.rules.wording import Wording

# A longer reply is an explanation, which is expected to put things in its own words.
_SHORT_TERMS = 20
_PHASES = {"early", "mid", "late"}
_READINGS_KEPT = 32


class _Reading(NamedTuple):
    """All about a gold answer that changes which phrases of the reply count. Most share one."""

    quoted: frozenset[tuple[str, str]]
    qualifiers: frozenset[str]
    has_phase: bool
    is_surname: bool
    goes_beyond_question: bool


class AnswerTerms:
    """An answer, read against all of its gold answers."""

    def __init__(self, text: str, asked: QuestionTerms, aliases: list[Alias]) -> None:
        self.folded, self.stripped = text.casefold(), text.strip()
        self._asked = asked
        self.terms = read(text)
        self.phrases = phrases(self.terms)
        self.is_short = len(self.terms) <= _SHORT_TERMS
        self.gold_keys = {key for alias in aliases for key in alias.keys}
        # Beside "John Adams", the alias "Adams" does not stand for every Adams.
        self.in_full_names = {
            term.key
            for alias in aliases
            for phrase in alias.phrases
            if sum(term.key not in TITLES for term in phrase) > 1
            for term in phrase
        }
        expected = asked.keys | self.gold_keys
        # What the reply says beyond the question and the gold answers.
        self.strays = [phrase for phrase in self.phrases if phrase[0].key not in expected]
        self.content_keys = [term.key for phrase in self.phrases for term in phrase]
        self.wording = Wording(self.terms, expected)
        self._discounted = self._hedged(asked) | self._misdated(aliases)
        self._cues = cues(self.terms) - asked.pairs
        self._qualifiers = {
            t.key for t in self.terms if t.word in _PHASES or t.word in DISTINGUISHING
        }
        self._read = lru_cache(_READINGS_KEPT)(self._read_as)

    def asserted_for(self, alias: Alias) -> Asserted:
        is_one_word = len(alias.terms) == 1
        reading = _Reading(
            quoted=frozenset(pairs(alias.terms) & self._cues),
            qualifiers=frozenset(alias.keys & self._qualifiers),
            has_phase=not _PHASES.isdisjoint(alias.keys)
            and not _PHASES.isdisjoint(self._qualifiers),
            is_surname=is_one_word and alias.keys <= self.in_full_names and self._asked.person,
            goes_beyond_question=bool(alias.needed),
        )
        return self._read(reading)

    def _read_as(self, reading: _Reading) -> Asserted:
        asked = self._asked
        expected = asked.keys | reading.qualifiers
        discounted = self._discounted | denied(self.terms, asked.pairs | reading.quoted)
        discounted.update(
            term
            for before, term in pairwise(self.terms)
            if before.key not in expected and _changes_meaning(before, term, reading.has_phase)
        )
        if reading.is_surname:
            # Without capitals to go by, any word before a surname may be a given name.
            discounted.update(
                term
                for before, term in pairwise(self.terms)
                if before.is_content and term.is_joined and not term.capital
            )
        counted = [
            phrase
            for phrase in self.phrases
            if discounted.isdisjoint(phrase)
            and not (
                reading.goes_beyond_question and all(term.key in asked.keys for term in phrase)
            )
        ]
        return Asserted(counted, discounted, asked)

    def _hedged(self, asked: QuestionTerms) -> set[Term]:
        # In an explanation or a gloss, "or" between common words joins two words for one thing.
        strict = self.is_short and not asked.meaning
        return {
            term
            for group in alternatives(self.terms)
            if any(term.key not in self.gold_keys for term in group)
            for term in group
            if strict or term.capital or term.is_figure
        }

    def _misdated(self, aliases: list[Alias]) -> set[Term]:
        """Dates with a wrong day or month, which an alias of only the year must not excuse."""
        exact = dates_by_year([t for one in aliases for t in one.terms if t.date and t.date.month])
        return {
            term
            for term in self.terms
            if term.date
            and (rivals := exact.get(term.date.year))
            and all(contradicts(date, term.date) for date in rivals)
        }


class Mentions:
    """The phrases of a reply that may count towards one gold answer."""

    def __init__(self, reply: AnswerTerms, asked: QuestionTerms, alias: Alias) -> None:
        self._reply, self._asked, self._alias = reply, asked, alias
        self.asserted = reply.asserted_for(alias)

    def has(self, wanted: Phrase) -> bool:
        if is_name(wanted):
            new = [term for term in wanted if term.key not in self._asked.keys]
            # To "Which river ...?", the Hudson River is "the Hudson".
            return self._has_name(wanted) or (0 < len(new) < len(wanted) and self.has(new))
        if wanted[0].is_figure:
            return self.asserted.has_figure(wanted[0])
        return wanted[0].root in self.asserted.roots or self.asserted.spells(wanted)

    def _has_name(self, wanted: Phrase) -> bool:
        person = self._asked.person
        if len(wanted) == 1 and wanted[0].key in self._reply.in_full_names:
            person = False
        return (
            self.asserted.spells(wanted)
            or self.asserted.has_name(wanted, self._padding, person)
            or (not self._asked.person and self._has_variant(wanted))
        )

    @cached_property
    def _padding(self) -> frozenset[str]:
        said = self.asserted.namesakes.keys
        return said & self._asked.keys | said & self._alias.keys

    def _has_variant(self, wanted: Phrase) -> bool:
        """Another form of a thing's name: inflected or, in an explanation, in its formal length."""
        if len(wanted) == 1 and wanted[0].root in self.asserted.inflected_roots:
            return True
        return not self._reply.is_short and self.asserted.has_at_an_end(wanted)


def _changes_meaning(before: Term, term: Term, has_phase: bool) -> bool:
    if before.word in _PHASES:
        return has_phase
    # Northern Ireland is not Ireland, but northern France is in France.
    within = before.word.endswith("ern") and not before.capital and term.capital
    return before.word in DISTINGUISHING and term.is_joined and not within
