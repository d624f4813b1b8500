"""One score from an entailment model's verdict and the words that a claim shares with its sources.

On long, reworded sentences the model often errs, and the words tell more. On a short claim it is
the other way round. So the blend may stray from the model's verdict only as far as the claim is
long.
"""

import math
from typing import NamedTuple

from demur.core.text.negation import count_negations
from demur.core.text.words import search_terms, stem, words
from demur.steps.check.evidence import Index
from demur.steps.check.statements import Part

# From benchmarks/check/fit.py. Changing any of these calls for a new version of the step `support`.
_INTERCEPT = -2.56
_WEIGHTS = (0.27, 3.19, 1.89)
# In log-odds for each word of the claim: from its entailment, and from a contradiction.
_LEEWAY = 0.5
_LEEWAY_IF_CONTRADICTED = 0.25
# Words cannot raise the score of a claim that has no more of them than this.
_SHORT = 5
# Where the model overrules the words, this share of their score stays. That is well below the
# threshold, yet above a claim that has nothing for it. A bare answer has no words to go by.
_IF_OVERRULED = 0.3
_BARE = 2
_PHRASE = 3


class Features(NamedTuple):
    entailment_odds: float
    # The share of the claim's words that are in the sources, and of its phrases in the evidence.
    words: float
    phrases: float


def features(part: Part, premise: str, index: Index, entailment: float) -> Features:
    terms = _terms(part)
    shared = sum(term in index for term in terms) / max(len(terms), 1)
    said, had = _phrases(part.text or part.hypothesis), set(_phrases(premise))
    phrases = sum(phrase in had for phrase in said) / len(said) if said else shared
    return Features(_log_odds(entailment), shared, phrases)


def blended(part: Part, found: Features, contradiction: float | None, closest: str) -> float:
    """`closest` is the best of the evidence."""
    odds = _INTERCEPT + sum(weight * value for weight, value in zip(_WEIGHTS, found, strict=True))
    size, by_words = len(_terms(part)), _chance(odds)
    odds = max(odds, found.entailment_odds - _LEEWAY * size)
    odds = min(odds, found.entailment_odds + (_LEEWAY * size if size > _SHORT else 0))
    if contradiction is not None:
        # Where a "not" came or went, shared words say nothing against a contradiction.
        has_same_sign = count_negations(part.text) == count_negations(closest)
        odds = min(odds, _LEEWAY_IF_CONTRADICTED * size * has_same_sign - _log_odds(contradiction))
    return max(_chance(odds), _IF_OVERRULED * by_words if size > _BARE else 0.0)


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _terms(part: Part) -> set[str]:
    return search_terms(part.text or part.hypothesis)


def _phrases(text: str) -> list[tuple[str, ...]]:
    stems = list(map(stem, words(text)))
    return [tuple(stems[at : at + _PHRASE]) for at in range(len(stems) - _PHRASE + 1)]


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))
