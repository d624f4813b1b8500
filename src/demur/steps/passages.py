"""Whether the passages bear out a claim or an answer. No model is asked: this checks the model."""

from collections.abc import Sequence
from itertools import islice

from demur.core.decision import Claim
from demur.core.question import Question
from demur.core.text.accents import set_apart
from demur.core.text.markup import plain
from demur.core.text.names import changed_names, name_keys
from demur.core.text.negation import changed_negation
from demur.core.text.quantities import quantities
from demur.core.text.quantity_changes import changed_quantities, is_about_row
from demur.core.text.segments import Segment, segments
from demur.core.text.sources import Sources
from demur.core.text.words import YES_OR_NO, content, words

_OFFERS_A_CHOICE = {"or", "between", "vs", "versus", "against", "among"}
_PLACES_OF_A_QUOTE = 20


class Passages:
    def __init__(self, question: Question) -> None:
        self._sources = Sources(question.passages)
        self._question = " ".join([question.text, *(text for _, text in question.history)])
        self._asked = content(self._question)
        self._offers_choice = not _OFFERS_A_CHOICE.isdisjoint(words(question.text))

    def support(self, claim: str, quote: str | None) -> bool:
        """The quote is in a passage, it is about the claim, and it has the claim's details."""
        if quote is None or len(words(quote)) < 2:
            return False
        claim = plain(claim)
        return not self._sources.new_names(claim, self._question) and any(
            self._bear_out(claim, quote, places) for places in self._places(quote)
        )

    def _bear_out(self, claim: str, quote: str, places: range) -> bool:
        quoted = self._sources.segments[places.start : places.stop]
        if rows := [segment for segment in quoted if segment.cells]:
            is_about_it = any(self._is_in_row(claim, row) for row in rows)
        else:
            cited = content(quote) | content(_said(quoted))
            # A quote may say "it" for a name. It must hold at least half of the rest.
            rest = _wording(claim) - name_keys(claim) or content(claim)
            is_about_it = bool(rest & cited) and 2 * len(rest & cited) >= len(rest)
            is_about_it &= self._have_half(claim)
            # Half a sentence can be quoted for a number that only its other half has.
            is_about_it &= not changed_quantities(claim, segments(plain(quote)), self._question)
        return (
            is_about_it
            and self._agree(claim, quoted, self._sources.with_antecedent(places))
            and not changed_negation(claim, _said(quoted))
        )

    def _is_in_row(self, claim: str, row: Segment) -> bool:
        values = content(" ".join(cell for _, cell in row.cells[1:]))
        has_value = bool(values & (content(claim) | YES_OR_NO) or quantities(claim).found)
        return has_value and is_about_row(row, self._sources.rows, content(claim), self._asked)

    def give(self, answer: str, claims: Sequence[Claim]) -> bool:
        """The passages hold the answer, and it comes from the claims that quoted them."""
        answer = " ".join(segment.statement for segment in segments(answer))
        said = content(answer)
        if said <= YES_OR_NO:
            return True
        # An answer that only repeats the question is none, unless the question offered a choice.
        added = said - self._asked or (said if self._offers_choice else set())
        if _wording(answer) & self._asked - self._sources.stems:
            return False  # it affirms a part of the question that the passages never mention
        used = [claim for claim in claims if claim.accepted and claim.supported]
        places = [one for claim in used for one in self._places(claim.quote or "")]
        quoted = [self._sources.segments[at] for one in places for at in one]
        around = [segment for one in places for segment in self._sources.with_antecedent(one)]
        cited = content(" ".join([*(claim.claim for claim in used), _said(quoted)]))
        has_figure = any(not one.is_loose for one in quantities(answer).found)
        return (
            bool(added & (cited or self._sources.stems) or (has_figure and added))
            and self._have_half(answer)
            and set_apart(answer, f"{_said(quoted or self._sources.segments)} {self._question}")
            == answer
            and not self._sources.new_names(answer, self._question)
            and self._agree(answer, quoted or self._sources.segments, around)
        )

    def _places(self, quote: str) -> list[range]:
        return list(islice(self._sources.quoted(quote), _PLACES_OF_A_QUOTE))

    def _agree(self, text: str, quoted: list[Segment], around: list[Segment]) -> bool:
        if changed_quantities(text, quoted, self._question, self._sources.rows):
            return False
        return not changed_names(text, _said(around or quoted), self._question)

    def _have_half(self, text: str) -> bool:
        """Of the words that `text` adds to the question. The rest may be paraphrase."""
        added = _wording(text) - self._asked - YES_OR_NO
        return 2 * len(added - self._sources.stems) <= len(added)


def _wording(text: str) -> set[str]:
    """Without its quantities, which are compared by value."""
    return content(text) & content(quantities(text).wording)


def _said(quoted: Sequence[Segment]) -> str:
    return " ".join(segment.statement for segment in quoted)
