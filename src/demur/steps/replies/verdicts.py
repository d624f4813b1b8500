"""One-word verdicts: consistent or not, certain or not, yes or no."""

import re

from demur.steps.replies.given import NOTHING, Given
from demur.steps.replies.text import Unreadable, undecorated, visible

_CLAUSE = re.compile(r"[^.,;:!?\n]+[?]?")
# A quotation, or a sentence.
_PIECE = re.compile(r'["“][^"“”]+["”]|[^"“”.!?\n]+')
_MOST_PIECES = 500
_NEGATION = re.compile(r"\b(?:not|no|non|never|cannot|nothing|none|without|hardly)\b|n['’]t\b")
_HEDGE = re.compile(
    r"\b(?:whether|if|or|maybe|may|might|could|perhaps|possibly|probably|partly|partially|mostly"
    r"|somewhat|almost|fairly|unclear|unsure|doubt|neither|less)\b"
)
_CONSISTENCY = re.compile(r"\b(?:(?P<yes>consistent)|inconsisten\w+|contradict\w*)\b")
_CERTAINTY = re.compile(r"\b(?:(?P<yes>certain|sure)|uncertain|unsure)\b")


def read_consistent(reply: str, given: Given = NOTHING) -> bool:
    return _verdict(_own_words(reply, given), _CONSISTENCY, "CONSISTENT or CONTRADICTORY")


def read_certain(reply: str, given: Given = NOTHING) -> bool:
    text = _own_words(reply, given)
    if re.fullmatch(r"\W*(?:unsure|i (?:don['’]t|do not) know)\W*", text, re.I):
        return False
    return _verdict(text, _CERTAINTY, "CERTAIN or UNCERTAIN")


def read_yes(reply: str, given: Given = NOTHING) -> bool:
    word = re.match(
        r"\W*(?:\w+: )?(?:(yes)|no)\b(?! ?(?:or|and|/|idea)\b)", _own_words(reply, given), re.I
    )
    if word is None:
        raise Unreadable("it says neither Yes nor No")
    return word[1] is not None


def _own_words(reply: str, given: Given) -> str:
    """Without any phrase of three words or more that it copies from the given text."""

    def unless_copied(piece: re.Match[str]) -> str:
        words = piece[0].strip(' "“”')
        return "" if len(words.split()) > 2 and given.holds(words) else piece[0]

    text = undecorated(visible(reply, given))
    return _PIECE.sub(unless_copied, text, count=_MOST_PIECES)


def _verdict(reply: str, words: re.Pattern[str], expected: str) -> bool:
    """Every clause that gives a verdict must give the same one, unhedged."""
    verdicts: set[bool | None] = set()
    text = reply.lower().replace("_", " ")
    for clause in _CLAUSE.finditer(text):
        found = list(words.finditer(clause[0]))
        unsettled = clause[0].endswith("?") or _HEDGE.search(clause[0])
        # "Consistent: no"
        denied = re.match(r": ?(?:no|false)\b", text[clause.end() : clause.end() + 8])
        start = 0
        for word in found:
            negated = bool(_NEGATION.search(clause[0], start, word.start()) or denied)
            verdicts.add(None if unsettled else bool(word["yes"]) != negated)
            start = word.end()
    if verdicts not in ({True}, {False}):
        raise Unreadable(f"it does not say {expected}")
    return verdicts == {True}
