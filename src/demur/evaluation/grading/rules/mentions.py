"""What a reply asserts, searched for one phrase of a gold answer at a time."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from demur.core.text.figures import contradicts, gives_year_of, same_figure
from demur.core.text.terms import Term
from demur.evaluation.grading.rules.gold import Alias, QuestionTerms
from demur.evaluation.grading.rules.names import (
    DISTINGUISHING,
    TITLES,
    Phrase,
    is_name,
    phrases,
    same_name,
)
from demur.evaluation.grading.rules.stance import alternatives, denied, pairs

# A longer reply is an explanation, which is expected to put things in its own words.
_SHORT_TERMS = 20
_PHASES = {"early", "mid", "late"}


class AnswerTerms:
    """An answer, read against all of its gold answers."""

    def __init__(
        self, text: str, terms: list[Term], asked: QuestionTerms, aliases: list[Alias]
    ) -> None:
        self.text, self.terms = text, terms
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
        self.expected = asked.keys | self.gold_keys
        # What the reply says beyond the question and the gold answers.
        self.strays = [phrase for phrase in self.phrases if phrase[0].key not in self.expected]
        self.discounted = self._hedged(asked) | self._misdated(aliases)

    def places(self, wanted: list[Term]) -> Iterator[tuple[int, int]]:
        """The start and stop of each run of terms that has the keys of `wanted`."""
        said, keys = [term.key for term in self.terms], [term.key for term in wanted]
        return (
            (at, at + len(keys)) for at in range(len(said)) if said[at : at + len(keys)] == keys
        )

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
        exact = [t.date for one in aliases for t in one.terms if t.date and t.date.month]
        return {
            term
            for term in self.terms
            if term.date
            and (rivals := [date for date in exact if date.year == term.date.year])
            and all(contradicts(date, term.date) for date in rivals)
        }


class Mentions:
    """The phrases of a reply that may count towards one gold answer."""

    def __init__(self, reply: AnswerTerms, asked: QuestionTerms, alias: Alias) -> None:
        self._reply, self._asked = reply, asked
        self._expected = asked.keys | alias.keys
        self.discounted = reply.discounted | denied(reply.terms, asked.pairs | pairs(alias.terms))
        has_phase = not _PHASES.isdisjoint(alias.keys)
        is_surname = asked.person and len(alias.terms) == 1 and alias.keys <= reply.in_full_names
        for before, term in pairwise(reply.terms):
            if before.key not in self._expected and _changes_meaning(before, term, has_phase):
                self.discounted.add(term)
            # Without capitals to go by, any word before a surname may be a given name.
            if is_surname and before.is_content and term.is_joined and not term.capital:
                self.discounted.add(term)
        self.phrases = [
            phrase
            for phrase in reply.phrases
            if self.discounted.isdisjoint(phrase)
            and not (alias.needed and all(term.key in asked.keys for term in phrase))
        ]
        self.terms = [term for phrase in self.phrases for term in phrase]

    def has(self, wanted: Phrase) -> bool:
        if is_name(wanted):
            new = [term for term in wanted if term.key not in self._asked.keys]
            # To "Which river ...?", the Hudson River is "the Hudson".
            return self._has_name(wanted) or (0 < len(new) < len(wanted) and self.has(new))
        if wanted[0].is_figure:
            return self._has_figure(wanted[0])
        return wanted[0].root in (term.root for term in self.terms) or self._spells(wanted)

    def _has_figure(self, wanted: Term) -> bool:
        if any(same_figure(wanted, term, self._asked.unit) for term in self.terms):
            return True
        if wanted.date is None or self._asked.exact_date:
            return False
        return gives_year_of(wanted.date, [term.date for term in self.terms if term.date])

    def _spells(self, wanted: Phrase) -> bool:
        """Whether whole phrases in a row spell `wanted`, whatever their case and spacing."""
        said, text = list(map(_spelling, self.phrases)), _spelling(wanted)
        return any(text in accumulate(said[at : at + len(wanted) + 1]) for at in range(len(said)))

    def _has_name(self, wanted: Phrase) -> bool:
        asked = self._asked
        is_part = len(wanted) == 1 and wanted[0].key in self._reply.in_full_names
        person = asked.person and not is_part
        return self._spells(wanted) or any(
            same_name(wanted, said, asked.keys, self._expected, person)
            or (not asked.person and self._is_variant(wanted, said))
            for said in self.phrases
        )

    def _is_variant(self, wanted: Phrase, said: Phrase) -> bool:
        """Another form of a thing's name: inflected or, in an explanation, in its formal length."""
        if len(wanted) == len(said) == 1:
            is_inflected = not said[0].capital or said[0].word.endswith("ism")
            return is_inflected and wanted[0].root == said[0].root
        if self._reply.is_short or any(term.is_figure and term.gap for term in said):
            return False
        return _spelling(wanted) in map(_spelling, (said[: len(wanted)], said[-len(wanted) :]))


def _changes_meaning(before: Term, term: Term, has_phase: bool) -> bool:
    if before.word in _PHASES:
        return has_phase
    # Northern Ireland is not Ireland, but northern France is in France.
    within = before.word.endswith("ern") and not before.capital and term.capital
    return before.word in DISTINGUISHING and term.is_joined and not within


def _spelling(phrase: Phrase) -> str:
    # A number keeps its edges, so that "1 5" does not spell 15.
    return "".join(f"<{term.key}>" if term.is_figure else term.key for term in phrase)
