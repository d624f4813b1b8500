"""Telling English from other languages."""

from functools import cache
from typing import Any

from demur.core.text.memory import remembered
from demur.core.text.terms import word_set
from demur.core.text.words import words

_ENGLISH = word_set(
    "the of and to is are that for with it you be this have has not or by from at can your which "
    "what when where who why how did does"
)
_SAMPLE = 5_000
# Below this, the identifier's best guess is too often a list of English names or some code.
_SURE = 0.3


def is_english(text: str) -> bool:
    """True also of a text that is too short to tell."""
    return _is_english(text[:_SAMPLE])


@remembered
def _is_english(sample: str) -> bool:
    found = [word for word in words(sample) if not word[0].isdigit()]
    if 3 * sum(word[0] > "\u024f" for word in found) > len(found):
        return False
    # The identifier takes most of a second to load, and plain English can do without it.
    if len(found) < 3 or 6 * sum(word in _ENGLISH for word in found) >= len(found):
        return True
    language, chance = _identifier().classify(" ".join(sample.split()))
    return bool(language in ("en", "zxx") or chance < _SURE)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
