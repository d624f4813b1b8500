"""The changed details that make a claim unsupported, whatever a verifier makes of it."""

import re
from collections.abc import Sequence

from demur.core.text.names import changed_names
from demur.core.text.negation import changed_negation
from demur.core.text.quantities import Quantity, quantities
from demur.core.text.quantity_changes import changed_quantities
from demur.core.text.segments import Segment
from demur.core.text.words import search_terms
from demur.steps.check.evidence import Excerpt, Index
from demur.steps.check.statements import Part

# Text that is right only to the letter: an address, a flag, a path, an identifier.
_LITERAL = re.compile(
    r"https?://[^\s<>()\"]*[\w/]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?<![\w-])--[a-z][\w-]*"
    r"|\b[a-zA-Z][a-zA-Z0-9]*(?:_[a-zA-Z0-9]+)+"
)


def change_in(part: Part, evidence: Sequence[int], index: Index, question: str) -> str | None:
    """Why the claim cannot be supported by these excerpts, if a rule can tell."""
    sources = index.sources
    if part.is_code:
        missing = next((line for line in part.text.splitlines() if not sources.spell(line)), None)
        return missing and f"the sources do not have the line {missing.strip()!r}"
    for literal in _LITERAL.findall(part.text):
        if literal not in question and not sources.spell(literal):
            return f"the sources do not have {literal}"
    if not evidence:
        return None
    excerpts = [index.excerpts[place] for place in evidence]
    changed = changed_quantities(part.text, _segments(excerpts), question, sources.rows)
    if not any(map(_counts_something, excerpts)):
        # "Four kinds" may count what the source lists, which is for the verifier to judge.
        changed = [one for one in changed if one.unit or one.date or not one.written.isalpha()]
    changed = [one for one in changed if not _counts_the_answer(one, part, excerpts)]
    if changed := changed or _taken_from_elsewhere(part, excerpts, question):
        return f"the sources do not give {changed[0]} here"
    premise = index.premise(list(evidence))
    if names := changed_names(part.text, premise, question):
        return f"the sources have another name than {names[0]}"
    if names := _new_names(part, index, question):
        return f"the sources do not name {names[0]}"
    if changed_negation(part.text, premise):
        return "the sources say the opposite"
    return None


def _new_names(part: Part, index: Index, question: str) -> list[str]:
    # The label that opens an item is often in title case: "Proper Drainage: use a deep pot".
    text = re.sub(r"\A[^:]{1,40}: ", "", part.text)
    found = index.sources.new_names(text, question)
    return [name for name in found if not all(term in index for term in search_terms(name))]


def _counts_the_answer(quantity: Quantity, part: Part, excerpts: Sequence[Excerpt]) -> bool:
    """As in "three ways" or "repeat step 4", unless the source counts them otherwise."""
    is_counted = quantity.noun in ("step", "method", "way", "tip")
    is_cited = re.search(rf"(?i)\bsteps? (?:\d+(?: and | to |-))?{quantity.amount}\b", part.text)
    found = (other for excerpt in excerpts for other in quantities(excerpt.text).found)
    return bool(is_cited) or (is_counted and all(other.noun != quantity.noun for other in found))


def _counts_something(excerpt: Excerpt) -> bool:
    return any(not (one.date or one.is_loose) for one in quantities(excerpt.text).found)


def _segments(excerpts: Sequence[Excerpt]) -> list[Segment]:
    contexts = [Segment(0, 0, "heading", one.context) for one in excerpts if one.context]
    return [*(excerpt.segment for excerpt in excerpts), *contexts]


def _taken_from_elsewhere(part: Part, excerpts: Sequence[Excerpt], question: str) -> list[Quantity]:
    """Those for which the sentences that share all these words with the claim give another."""
    wording = search_terms(quantities(part.hypothesis).wording)
    wording &= {term for excerpt in excerpts for term in excerpt.terms}
    closest = [one for one in excerpts if len(wording) > 1 and wording <= one.terms]
    rivals = [rival for one in closest for rival in quantities(one.segment.statement).found]
    changed = changed_quantities(part.text, _segments(closest), question) if closest else []
    return [quantity for quantity in changed if any(map(quantity.rivals, rivals))]
