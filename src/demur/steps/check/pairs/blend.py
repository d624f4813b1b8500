"""One score from the default model's verdict, the rules, and the words that the sources lack.

On long, reworded sentences the model often errs, and the words tell more. They never lift a short
claim, a near copy, a contradiction or a changed detail to a pass.
"""

import math
import re
from collections.abc import Collection

from demur.core.text.words import search_terms, stem, words
from demur.core.typed_calls import Chances
from demur.steps.check.evidence import Evidence
from demur.steps.check.pairs.premises import Trial
from demur.steps.check.verifier import EVEN

# Fitted by benchmarks/check/fit.py, for the default model alone. Changing any of these calls for a
# new version of the step `support`.
INTERCEPT = 2.06
WEIGHTS = {
    "entailment": 0.25,
    "missing words": -1.1,
    "share of words": 0.11,
    "sums up remarks": 1.66,
    "quantity": -1.8,
    "new name": -1.2,
    "negation": -0.47,
    "dropped condition": -1.49,
    "lacking field": -3.98,
}
# In words of content.
_SHORT = 5
_PHRASE = 3
_BELOW_EVEN = 0.49
# The model is right about a near copy that it all but rules out, and a claim that it is sure of.
_RULED_OUT, _SURE = 0.1, 0.9
_ADDRESSES_SOMEONE = re.compile(r"(?i)\b(?:your?|i|we|our|will)\b")


def features(
    trial: Trial, chances: Chances, changes: Collection[str], evidence: Evidence
) -> dict[str, float]:
    claim, source = trial.claim, evidence.source_of(trial.places[0])
    terms = search_terms(claim.text or claim.hypothesis)
    missing = sum(term not in evidence.index.holding for term in terms)
    # A summary of a record's reviews or notes shares few of their words, however true it is.
    sums_up = source.has_remarks and not _ADDRESSES_SOMEONE.search(claim.text)
    chance = min(max(chances.entailment, 1e-4), 1 - 1e-4)
    return {
        "entailment": math.log(chance / (1 - chance)),
        "missing words": math.log1p(missing),
        "share of words": 1 - missing / max(len(terms), 1),
        "sums up remarks": sums_up and len(terms) > _SHORT,
        **dict.fromkeys(changes, 1.0),
    }


def blended(trial: Trial, chances: Chances, changes: Collection[str], evidence: Evidence) -> float:
    claim, index = trial.claim, evidence.index
    found = features(trial, chances, changes, evidence)
    odds = INTERCEPT + sum(WEIGHTS[name] * value for name, value in found.items())
    score = 1 / (1 + math.exp(-odds))
    if changes:
        return _BELOW_EVEN * score
    is_denied = (chances.contradiction or 0) >= EVEN
    is_quoted = words(claim.hypothesis) == words(index.excerpts[trial.places[0]].segment.statement)
    is_sure = chances.entailment >= _SURE and found["missing words"] < 1
    if is_sure or (is_quoted and not is_denied):
        return max(score, EVEN)
    is_short = not claim.text or len(search_terms(claim.text)) <= _SHORT
    is_copy = _is_near_copy(claim.text, index.premise(trial.places))
    if is_denied and is_copy:
        return _BELOW_EVEN * score
    least = EVEN if is_short else _RULED_OUT if is_copy else 0
    is_refused = is_denied or chances.entailment < least
    # Those that are refused keep their order, for a policy with a low threshold.
    return min(score, 0.4 + 0.09 * score) if is_refused else score


def _is_near_copy(claim: str, premise: str) -> bool:
    said, had = _phrases(claim), set(_phrases(premise))
    return 2 * sum(phrase in had for phrase in said) >= len(said)


def _phrases(text: str) -> list[tuple[str, ...]]:
    stems = list(map(stem, words(text)))
    return [tuple(stems[at : at + _PHRASE]) for at in range(len(stems) - _PHRASE + 1)]
