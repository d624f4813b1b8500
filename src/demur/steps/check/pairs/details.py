"""The changed details that an entailment model overlooks."""

import re
from collections.abc import Callable
from itertools import permutations

from demur.core.text.names import new_names
from demur.core.text.negation import changed_negation, has_negation
from demur.core.text.quantities import Quantity, quantities
from demur.core.text.quantity_changes import changed_quantities
from demur.core.text.segments import Segment
from demur.core.text.words import search_terms, words
from demur.steps.check.evidence import Evidence
from demur.steps.check.pairs.claims import Statement
from demur.steps.check.pairs.premises import Trial

# Text that is right only to the letter: an address, a flag, a path, an identifier.
_LITERAL = re.compile(
    r"https?://[^\s<>()\"]*[\w/]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?<![\w-])--[a-z][\w-]*"
    r"|\b[a-zA-Z][a-zA-Z0-9]*(?:_[a-zA-Z0-9]+)+"
)
_CONDITION = re.compile(r"(?i)(?<!even )\b(?:if|provided that|as long as) [^,;:.—()]++")
_CLAUSE_END = re.compile(r"[;.] |\b(?:but|although|though|while|however)\b")
# With more, nearly any figure is the sum of two.
_MOST_FIGURES = 8

# It gives the reason why these excerpts cannot support the claim, if it can tell.
Rule = Callable[[Trial, Evidence], str | None]


def unspelt(claim: Statement, evidence: Evidence) -> str | None:
    """An address or a line of code that the sources do not have to the letter."""
    literals = [*claim.addresses, *_LITERAL.findall(claim.text)]
    for literal in claim.text.splitlines() if claim.is_code else literals:
        is_spelt = evidence.has_literally(literal.removeprefix("mailto:").removeprefix("tel:"))
        if not (is_spelt or (claim.is_code and _is_adapted(literal, evidence))):
            return f"the sources do not have {literal.strip()}"
    return None


def _is_adapted(line: str, evidence: Evidence) -> bool:
    """Whether it is a call from the sources, with their arguments or with the customer's values."""
    if not (call := re.fullmatch(r"([^()]+\()([^()]*)\)", line.strip())):
        return False
    asked, written = words(evidence.question.text), " ".join(one.text for one in evidence.sources)

    def is_known(argument: str) -> bool:
        name, _, value = argument.strip().partition("=")
        is_named = re.search(rf"(?<!\w){re.escape(name)}=", written)
        return evidence.has_literally(argument) or bool(
            is_named and value.removesuffix(".0") in asked
        )

    return call[1] in written and all(map(is_known, call[2].split(",")))


def is_explained(rule: str, trial: Trial, evidence: Evidence) -> bool:
    """Whether what the rule found may be right after all, so that the model can settle it.

    That is a day which the sources abbreviate, a figure of the customer's, or one that is a
    step of arithmetic from those given.
    """
    if rule == "new name":
        return all(name.endswith(("day", "days")) for name in _new_names(trial.claim, evidence))
    if rule != "quantity":
        return False
    changed = _changed_quantities(trial, evidence)
    stated = {one.amount for one in quantities(trial.claim.text).found if one not in changed}
    asked = evidence.question.text[-500:]
    given = quantities(f"{evidence.index.premise(trial.places)} {asked}").found
    known = sorted(one for one in {*stated, *(one.amount for one in given)} if one)[:_MOST_FIGURES]
    # A field of JSON often has its unit only in its name, or nowhere.
    worked_out = {one.amount for one in given if not (one.unit or one.noun)}
    worked_out |= {one.amount for one in quantities(asked).found}
    for first, second in permutations(known, 2):
        worked_out |= {first + second, first - second, first * second}
    return all(one.amount in worked_out - {None} and not one.date for one in changed)


def _quantity(trial: Trial, evidence: Evidence) -> str | None:
    changed = _changed_quantities(trial, evidence)
    return f"the sources do not give {changed[0]} here" if changed else None


def _changed_quantities(trial: Trial, evidence: Evidence) -> list[Quantity]:
    text, excerpts = trial.claim.text, [evidence.index.excerpts[place] for place in trial.places]
    source = [one.segment for one in excerpts]
    source += [Segment(0, 0, "heading", one.context) for one in excerpts if one.context]
    changed = changed_quantities(text, source, evidence.question.text, evidence.index.rows)
    given = [one for excerpt in excerpts for one in quantities(excerpt.text).found]
    if all(one.date or one.is_loose for one in given):
        # "Four kinds" may count what the source lists, which is for the model to decide.
        changed = [one for one in changed if one.unit or one.date or not one.written.isalpha()]
    # "Three ways" and "repeat step 4" count parts of the answer, unless the source counts them too.
    parts = {"step", "method", "way", "tip"} - {one.noun for one in given}
    step = r"(?i)\bsteps? (?:\d+(?: and | to |-))?{}\b"
    return [q for q in changed if not (q.noun in parts or re.search(step.format(q.amount), text))]


def _new_name(trial: Trial, evidence: Evidence) -> str | None:
    names = _new_names(trial.claim, evidence)
    return f"the sources do not name {names[0]}" if names else None


def _new_names(claim: Statement, evidence: Evidence) -> list[str]:
    # The label that opens an item is often in title case: "Proper Drainage: use a deep pot".
    text, index = re.sub(r"\A[^:]{1,40}: ", "", claim.text), evidence.index
    found = new_names(text, evidence.known_names())
    names = [name for name in found if not search_terms(name) <= index.holding.keys()]
    # A record gives a state or a country by its code.
    codes = [f"{code[0]}.*{code[1].lower()}" for code in evidence.codes]
    return [name for name in names if not any(re.match(code, name) for code in codes)]


def _negation(trial: Trial, evidence: Evidence) -> str | None:
    is_changed = changed_negation(trial.claim.text, evidence.index.premise(trial.places))
    return "the sources say the opposite" if is_changed else None


def _dropped_condition(trial: Trial, evidence: Evidence) -> str | None:
    """The claim copies a sentence without its "if", and nobody else has mentioned that."""
    source, terms = evidence.index.excerpts[trial.places[0]], search_terms(trial.claim.text)
    if len(terms) < 3 or 10 * len(terms - source.terms) > len(terms):
        return None
    turns = (text for _, text in evidence.question.history)
    spoken = search_terms(" ".join([evidence.question.text, trial.claim.around, *turns]))
    for condition in _CONDITION.findall(source.segment.statement):
        own = search_terms(condition)
        if len(own) > 1 and 2 * len(own - spoken) > len(own) and "want" not in own:
            return f"the sources say this only {condition[0].lower()}{condition[1:].strip()}"
    return None


def _lacking_field(trial: Trial, evidence: Evidence) -> str | None:
    """The claim affirms what JSON has only as false or null."""
    affirmed = (one for one in _CLAUSE_END.split(trial.claim.text) if not has_negation(one))
    said = search_terms(" ".join(affirmed).replace("-", ""))
    for terms, name in evidence.lacking.items():
        if terms <= said:
            return f"the sources have “{name}” as false or unknown"
    return None


RULES: dict[str, Rule] = {
    "quantity": _quantity,
    "new name": _new_name,
    "negation": _negation,
    "lacking field": _lacking_field,
    "dropped condition": _dropped_condition,
}
