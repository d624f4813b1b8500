"""What a reply asserts, searched for one part of a gold answer at a time."""

from itertools import pairwise

from demur.core.text.figures import contradicts, gives_year_of, read, same_figure
from demur.core.text.terms import Term
from demur.evaluation.grading.rules.gold import Alias, QuestionTerms
from demur.evaluation.grading.rules.names import (
    DISTINGUISHING,
    TITLES,
    Part,
    is_name,
    parts,
    same_name,
)
from demur.evaluation.grading.rules.stance import alternatives, denied, pairs

# A longer reply is an explanation, which is expected to put things in its own words.
_SHORT_TERMS = 20
_PHASES = {"early", "mid", "late"}


class AnswerTerms:
    """An answer, read against all of its gold answers."""

    def __init__(self, text: str, asked: QuestionTerms, aliases: list[Alias]) -> None:
        self.text = text
        self.terms = read(text)
        self.parts = parts(self.terms)
        self.is_short = len(self.terms) <= _SHORT_TERMS
        self.gold_keys = {key for alias in aliases for key in alias.keys}
        # Beside "John Adams", the alias "Adams" does not stand for every Adams.
        self.in_full_names = {
            term.key
            for alias in aliases
            for part in alias.parts
            if sum(term.key not in TITLES for term in part) > 1
            for term in part
        }
        self.discounted = self._hedged(asked) | self._misdated(aliases)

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
        exact = [t.date for alias in aliases for t in alias.terms if t.date and t.date.month]
        return {
            term
            for term in self.terms
            if term.date
            and (rivals := [date for date in exact if date.year == term.date.year])
            and all(contradicts(date, term.date) for date in rivals)
        }


class Mentions:
    """The parts of a reply that may count towards one gold answer."""

    def __init__(self, reply: AnswerTerms, asked: QuestionTerms, alias: Alias) -> None:
        self._reply, self._asked = reply, asked
        self._expected = asked.keys | alias.keys
        discounted = reply.discounted | denied(reply.terms, asked.pairs | pairs(alias.terms))
        discounted.update(
            term
            for before, term in pairwise(reply.terms)
            if before.key not in self._expected and _changes_meaning(before, term, alias)
        )
        if len(alias.terms) == 1 and alias.keys <= reply.in_full_names and asked.person:
            # Without capitals to go by, any word before a surname may be a given name.
            discounted.update(
                term
                for before, term in pairwise(reply.terms)
                if before.is_content and term.is_joined and not term.capital
            )
        self.parts = [
            part
            for part in reply.parts
            if discounted.isdisjoint(part)
            and not (alias.needed and all(term.key in asked.keys for term in part))
        ]
        self.terms = [term for part in self.parts for term in part]
        self.discounted = discounted

    def has(self, wanted: Part) -> bool:
        if is_name(wanted):
            new = [term for term in wanted if term.key not in self._asked.keys]
            # To "Which river ...?", the Hudson River is "the Hudson".
            return self._has_name(wanted) or (0 < len(new) < len(wanted) and self.has(new))
        if wanted[0].is_figure:
            return self._has_figure(wanted[0])
        root = wanted[0].root
        return any(root == term.root for term in self.terms) or self._spells(wanted)

    def _has_figure(self, wanted: Term) -> bool:
        if any(same_figure(wanted, term, self._asked.unit) for term in self.terms):
            return True
        if wanted.date is None or self._asked.exact_date:
            return False
        return gives_year_of(wanted.date, [term.date for term in self.terms if term.date])

    def _has_name(self, wanted: Part) -> bool:
        person = self._asked.person
        if len(wanted) == 1 and wanted[0].key in self._reply.in_full_names:
            person = False
        return self._spells(wanted) or any(
            same_name(wanted, part, self._asked.keys, self._expected, person)
            or (not self._asked.person and self._is_variant(wanted, part))
            for part in self.parts
        )

    def _is_variant(self, wanted: Part, part: Part) -> bool:
        """Another form of a thing's name: inflected or, in an explanation, in its formal length."""
        if len(wanted) == len(part) == 1:
            inflected = not part[0].capital or part[0].word.endswith("ism")
            return inflected and wanted[0].root == part[0].root
        ends = (part[: len(wanted)], part[-len(wanted) :])
        numbered = any(term.is_figure and term.gap for term in part)
        return not (self._reply.is_short or numbered) and _spelling(wanted) in map(_spelling, ends)

    def _spells(self, wanted: Part) -> bool:
        """Whether whole parts in a row spell `wanted`, whatever their case and spacing."""
        spelling = _spelling(wanted)
        for at in range(len(self.parts)):
            rest = spelling
            for part in self.parts[at : at + len(wanted) + 1]:
                if not rest.startswith(piece := _spelling(part)):
                    break
                if not (rest := rest.removeprefix(piece)):
                    return True
        return False


def _spelling(part: Part) -> str:
    # A number keeps its edges, so that "1 5" does not spell 15.
    return "".join(f"<{term.key}>" if term.is_figure else term.key for term in part)


def _changes_meaning(before: Term, term: Term, alias: Alias) -> bool:
    if before.word in _PHASES:
        return not _PHASES.isdisjoint(alias.keys)
    # Northern Ireland is not Ireland, but northern France is in France.
    within = before.word.endswith("ern") and not before.capital and term.capital
    return before.word in DISTINGUISHING and term.is_joined and not within
