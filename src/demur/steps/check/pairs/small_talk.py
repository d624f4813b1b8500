"""Whether a sentence claims anything: a logistic regression on its words and pairs of words.

`benchmarks/check/fit_small_talk.py` fits it. A word that small talk seldom has counts as `<asked>`
if the customer used it, and otherwise as `<new>`. So an unknown wording leans towards a claim.
"""

import json
import math
import re
from collections.abc import Set
from functools import cache
from itertools import pairwise
from pathlib import Path

from demur.core.text.terms import word_set
from demur.core.text.words import content, stem, words

WEIGHTS = Path(__file__).with_name("small_talk.json")
# A claim that passes for small talk goes out unchecked, so it takes more than even odds.
MOST_CHANCE = 0.2
_CLAUSE_END = re.compile(r"[;:—(]| [-–] |, (?=(?:and|but|so|since|because|as|which|though)\b)")
_MOST_COUNTED = 4
_SOURCES = word_set("passage passages document documents documentation context source sources")
_MENTION = word_set("mention mentions specify specifies say says state states discuss describe")
_ALIKE = dict.fromkeys(_SOURCES, "<sources>") | dict.fromkeys(_MENTION, "<mention>")
_FRAMES = {
    "speaker": word_set("i me my"),
    "sources": _SOURCES | {"information"},
    "denial": word_set("t not no unable cannot"),
}


def clauses(sentence: str) -> list[str]:
    return [one for one in _CLAUSE_END.split(sentence) if words(one)]


def features(text: str, asked: Set[str], usual: Set[str]) -> set[str]:
    """`asked` holds the stems of the customer's words, and `usual` the words of small talk."""

    def kind(word: str) -> str:
        if word in _ALIKE:
            return _ALIKE[word]
        return word if word in usual else "<asked>" if stem(word) in asked else "<new>"

    said = words(text)
    kinds = ["<start>", *map(kind, said), text.rstrip()[-1:] if text[-1:] in "?:" else "<end>"]
    new, repeated = (min(kinds.count(one), _MOST_COUNTED) for one in ("<new>", "<asked>"))
    # Small talk asks, announces, or is about the speaker or the sources.
    frame = [kinds[-1], *(name for name, own in _FRAMES.items() if not own.isdisjoint(said))]
    framed = "+".join(frame)
    return {
        *kinds,
        *(word for word in said if stem(word) not in asked),
        *map(" ".join, pairwise(kinds)),
        *map(" ".join, zip(kinds, kinds[1:], kinds[2:], strict=False)),
        *(f"{count} new" for count in range(1, new + 1)),
        *(f"{framed}: {count} new" for count in range(new + 1)),
        f"{framed}: {bool(repeated)} asked",
        f"{framed}: {min(len(said) // 3, _MOST_COUNTED)} long",
    }


def chance_of_claim(
    sentence: str, asked: Set[str], usual: Set[str], weights: dict[str, float]
) -> float:
    """The highest of the whole and of its clauses, so that no claim rides on a greeting."""
    texts = {sentence, *clauses(sentence)}
    odds = max(sum(weights.get(one, 0.0) for one in features(t, asked, usual)) for t in texts)
    return 1 / (1 + math.exp(-max(odds, -30)))


def is_small_talk(sentence: str, asked: Set[str]) -> bool:
    has_figure = any(word[0].isdigit() for word in content(sentence) - asked)
    return not has_figure and chance_of_claim(sentence, asked, *_fitted()) <= MOST_CHANCE


@cache
def _fitted() -> tuple[frozenset[str], dict[str, float]]:
    stored = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return frozenset(stored["usual"].split()), stored["weights"]
