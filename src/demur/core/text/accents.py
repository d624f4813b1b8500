"""Where an accent makes another word: bò is not bọ."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

from demur.core.text.spelling import LETTER
from demur.core.text.terms import plain_letters, singular

# The limit is there because a long run of accents is slow to normalise.
_WORD = re.compile(rf"(?:{LETTER}|[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]){{1,100}}")
# Romanian is typed with either a comma or a cedilla.
_SAME_LETTERS = str.maketrans("şţ", "șț")
# Never in real text, and a letter, so a word that ends in it matches no other.
_APART = "ǂ"


def set_apart(
    text: str, source: str, is_same: Callable[[str, str], bool] = lambda theirs, word: True
) -> str:
    """`text`, with a new spelling for each word that `source` has only with other accents.

    A comparison that ignores accents then tells these words apart. Where only one of two spellings
    has accents, `is_same` says whether they are one word. It is given the source's first.
    """
    if text.isascii() and source.isascii():
        return text
    spellings = defaultdict(set)
    for word in _WORD.findall(source):
        spellings[_key(word)].add(word)

    def agree(theirs: str, word: str) -> bool:
        short, long = sorted(map(_composed, (theirs, word)), key=len)
        accented = [plain_letters(one) != one for one in (short, long)]
        if not any(accented) or long in (short, f"{short}s", f"{short}es"):
            return True
        return not all(accented) and is_same(theirs, word)

    def respelt(word: re.Match[str]) -> str:
        rivals = spellings.get(_key(word[0]))
        is_other = rivals and not any(agree(theirs, word[0]) for theirs in rivals)
        return word[0] + _APART if is_other else word[0]

    return _WORD.sub(respelt, text)


def _key(word: str) -> str:
    return singular(plain_letters(word).casefold())


def _composed(word: str) -> str:
    return unicodedata.normalize("NFKC", word.casefold()).translate(_SAME_LETTERS)
