"""Telling English from other languages, by its script and its small words."""

from demur.core.text.memory import remembered
from demur.core.text.terms import word_set
from demur.core.text.words import words

_ENGLISH = word_set(
    "the of and to is are that for with it you be this have has not or by from at can your which "
    "what when where who why how did does"
)
# Common in German, French, Spanish, Italian, Portuguese, Dutch, the Nordic languages, Polish,
# Czech, Turkish, Finnish, Indonesian or Vietnamese, and rare in English.
_OTHER = word_set(
    "der die das und ist nicht ein eine mit fur von zu auf dem den werden wird sind sie im le les "
    "la des du est et une pour dans que qui sont sur pas el los las es y en por con para una se "
    "del il di che sono della gli em um uma nao os sao het een van zijn niet och att ar er og "
    "det som pa til jest sie nie na je ve bir bu icin ja ei yang dan dengan untuk cua va khong"
)
_SAMPLE = 20_000


def is_english(text: str) -> bool:
    """True also of a text that is too short to tell."""
    return _is_english(text[:_SAMPLE])


@remembered
def _is_english(sample: str) -> bool:
    found = [word for word in words(sample) if not word[0].isdigit()]
    if 3 * sum(word[0] > "\u024f" for word in found) > len(found):
        return False
    english, other = (sum(word in small for word in found) for small in (_ENGLISH, _OTHER))
    return other <= max(english, 1)
