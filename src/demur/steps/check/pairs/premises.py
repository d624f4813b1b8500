"""Choosing the excerpts that a claim is checked against."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from demur.core.text.words import search_terms
from demur.steps.check.evidence import Evidence
from demur.steps.check.index import Index
from demur.steps.check.pairs.claims import Statement
from demur.steps.check.verifier import REASONS, Finding

# A claim of more terms than this names its own subject. With no figure, half as many do.
_LONGEST_UNSPECIFIC = 8
_SMALL_RECORD = 260
_ANOTHER_CASE = "the sources say this of another case than the one asked about"


class Trial(NamedTuple):
    """A claim, the excerpts that must bear it out, and the finding if they do not."""

    claim: Statement
    places: tuple[int, ...]
    otherwise: Finding | None = None
    # Whether the excerpts around these are about other cases, and must stay out.
    is_narrow: bool = False


class Premises(NamedTuple):
    evidence: Evidence
    # How many excerpts a premise may have, and how long it may be.
    most: int
    characters: int
    # The places to take if the sources have no word of the claim.
    fallback: tuple[int, ...]

    def trials(self, claim: Statement, asked: Set[str], unsaid: Set[str]) -> Iterator[Trial]:
        """`asked` are the question's terms, and `unsaid` those of them that the reply lacks."""
        index = self.evidence.index
        if not (places := self._search(claim) or self.fallback):
            yield Trial(claim, ())
            return
        best = index.excerpts[places[0]]
        if (meant := _about_the_question(claim, places[0], asked, unsaid, index)) == places[0]:
            unmet = search_terms(claim.hypothesis) - best.terms
            no_twins = (one for one in places[1:] if unmet & index.excerpts[one].terms)
            yield Trial(claim, (places[0], *no_twins), None, True)
        else:
            yield Trial(claim, places)
        if meant is not None and meant != places[0]:
            yield Trial(claim, (meant,), Finding("not_in_sources", 0, _ANOTHER_CASE), True)
        if (cited := self.evidence.cited_by(claim.cites)) is not None and best.passage not in cited:
            miscited = Finding("wrong_citation", 0, REASONS["wrong_citation"])
            yield Trial(claim, self._search(claim, cited), miscited)

    def _search(self, claim: Statement, among: Set[int] | None = None) -> tuple[int, ...]:
        index = self.evidence.index
        wanted = claim.hypothesis if claim.text else f"{claim.hypothesis} {claim.around}"
        found = index.search(wanted, most=self.most, characters=self.characters, among=among)
        # A field, such as a status, may share no word with what it shows.
        room = _SMALL_RECORD - len(index.premise(found))
        for place in self.evidence.same_record(found[0]) if found else ():
            room -= len(index.excerpts[place].segment.statement) * (place not in found)
            found += [place] * (room > 0 and place not in found)
        return tuple(found)


def _about_the_question(
    claim: Statement, best: int, asked: Set[str], unsaid: Set[str], index: Index
) -> int | None:
    """The excerpt that says the same sort of thing as `best` about what was asked, if one does.

    "Tickets cost $18" is borne out by the adults' price. Asked about students, it must be borne out
    by theirs. The result may be `best` itself, which then need not compete with its twins.
    """
    terms = search_terms(claim.text)
    wording = {term for term in terms if not term[0].isdigit()}
    longest = _LONGEST_UNSPECIFIC if terms - wording else _LONGEST_UNSPECIFIC // 2
    own = index.excerpts[best].terms
    shared = wording & own
    if not (unsaid and shared & asked and len(terms) <= longest):
        return None
    places = sorted({place for term in shared & asked for place in index.holding[term]})
    twins = [at for at in places if 2 * len(shared & index.excerpts[at].terms) >= len(shared)]
    closest = max(twins, key=lambda at: (len(unsaid & index.excerpts[at].terms), at == best))
    if len(twins) < 2 or not unsaid & index.excerpts[closest].terms:
        return None
    # With no word of its own, the best excerpt holds for everyone.
    is_general = not own - terms - asked
    is_alike = len(index.excerpts[closest].terms) <= 2 * len(own) and len(wording - own) <= 1
    is_alike &= len(own) <= 2 * _LONGEST_UNSPECIFIC
    return closest if closest == best or (is_alike and not is_general) else None
