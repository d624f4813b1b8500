"""Choosing the excerpts that a claim is checked against."""

from collections.abc import Set

from demur.core.text.words import search_terms
from demur.steps.check.index import Index
from demur.steps.check.pairs.claims import Statement

# A claim of more terms than this names its own subject. With no figure, half as many do.
_LONGEST_UNSPECIFIC = 8


def about_the_question(
    claim: Statement, best: int, asked: Set[str], unsaid: Set[str], index: Index
) -> int | None:
    """The excerpt that says the same sort of thing as `best` about what was asked, if one does.

    "Tickets cost $18" is borne out by the adults' price. Asked about students, it must be borne out
    by theirs. The result may be `best` itself, which then need not compete with its twins.
    `asked` are the terms of the question, and `unsaid` those of them that the reply lacks.
    """
    terms = search_terms(claim.text)
    wording = {term for term in terms if not term[0].isdigit()}
    longest = _LONGEST_UNSPECIFIC if terms - wording else _LONGEST_UNSPECIFIC // 2
    own = index.excerpts[best].terms
    shared = wording & own
    if not (unsaid and shared & asked and len(terms) <= longest):
        return None
    places = index.holding(shared & asked)
    twins = [at for at in places if 2 * len(shared & index.excerpts[at].terms) >= len(shared)]
    closest = max(twins, key=lambda at: (len(unsaid & index.excerpts[at].terms), at == best))
    if len(twins) < 2 or not unsaid & index.excerpts[closest].terms:
        return None
    # With no word of its own, the best excerpt holds for everyone.
    is_general = not own - terms - asked
    is_alike = len(index.excerpts[closest].terms) <= 2 * len(own) and len(wording - own) <= 1
    is_alike &= len(own) <= 2 * _LONGEST_UNSPECIFIC
    return closest if closest == best or (is_alike and not is_general) else None
