"""What a "Yes", a "False" or a "Sure!" claims: that which the customer asked or said."""

import re
from collections.abc import Callable

from demur.core.text.words import words
from demur.steps.check.pairs.references import LONGEST_PIECE, VERB

FIRST_CLAUSE = re.compile(r"(.{2,60}?)(?:[,:!]| [-–—]|—) ?(?:and |but |so )?(?=\w)(?!\d{3})")
_YES_OR_NO = re.compile(
    r"(?i)(?:(?:unfortunately|sadly|i'm afraid|actually|good news)[,:]? )?"
    r"(?:(?:that(?:'s| is)|this is) )?(?:(yes|yep|yeah|true|correct|right|ja|oui|sí)"
    r"|(no|nope|false|incorrect|not (?:yet|true|quite)|nein|non))(?:[,.!;:]+\s*| [-–—] |$)"
)
_TRUE_OR_FALSE = re.compile(r"(?i)\W*(?:is (?:it|this) true(?: or false)? that|true or false)\W*")
_POLITE = r"(?:can|could|would|will) you (?:please )?"
_ASKS_TO_BE_TOLD = re.compile(
    r"(?i)\b(?:wh(?:at|o|om|ose|en|ere|ich|y)|how|thanks?|hello|hi|hey|bye|tell|explain|describe"
    r"|show|list|summari[sz]e|clarify|remind|walk me|break (?:\w+ )?down|help|check|look|find"
    r"|know|question|information|details|steps|instructions|overview)\b"
)
_OPENS_WITH_A_VERB = re.compile(
    rf"(?i)(?:^|[,.?!] )(?!{_POLITE}(?:\w+ )?{_ASKS_TO_BE_TOLD.pattern[4:]})(?:{VERB}|am) "
)
_WANTS = re.compile(rf"(?i)(?:^|[,.?!] )(?:{_POLITE}|please|i (?:want|need|would like)|i'd like)\b")
# Any other short opening, after a request or a yes-or-no question, is taken for a yes.
_COMMITS_TO_NOTHING = re.compile(
    r"(?i)\b(?:hello|hi|hey|dear|welcome|morning|afternoon|evening|thank\w*|sorry|apolog\w+|question"
    r"|understand\w*|congrat\w+|condolences|check|look|see|moment|depends|not|afraid|unable|news"
    r"|frustrating|oh|here(?:'s| is| are) (?:how|what|the))\b|n't\b|[?:]$"
)
_AGREES = re.compile(
    r"(?i)(?:sure(?: thing)?|of course|(?:certain|absolute|definite|exact|precise|glad)ly|indeed"
    r"|right away|will do|you bet|[👍✅👌])\W*"
)
_ACKNOWLEDGES = re.compile(rf"{_AGREES.pattern}|(?:okay|ok|no problem|happy to(?: help)?)\W*")
_LONGEST_ASSENT, _LONGEST_BARE_ANSWER = 7, 3
_OTHER_WAY = {"i": "you", "my": "your", "me": "you", "you": "we", "your": "our", "we": "you"}
_INVERTED = re.compile(rf"(?i)({VERB}) (i|you|we|it|there) (?:please )?(.*)")


def asks_yes_or_no(question: str) -> bool:
    question = question[-LONGEST_PIECE:]
    is_open = _ASKS_TO_BE_TOLD.search(question)
    is_asked = question.endswith("?") and not is_open
    return bool(_OPENS_WITH_A_VERB.search(question) or _TRUE_OR_FALSE.match(question) or is_asked)


def is_bare_answer(opening: str, question: str) -> bool:
    """Such as "Team", to "Which plan?". Its words alone would pass for small talk."""
    is_brief = len(words(opening)) <= _LONGEST_BARE_ANSWER and not opening.endswith(("!", "?", ":"))
    is_polite = _COMMITS_TO_NOTHING.search(opening) or _ACKNOWLEDGES.fullmatch(opening)
    return is_brief and not is_polite and bool(re.search(r"(?i)\b(?:wh\w+|how)\b", question))


def opening_assent(
    sentence: str, question: str, is_talk: Callable[[str], bool]
) -> tuple[str, str] | None:
    """What a reply's first sentence agrees to or denies, and what it goes on to say."""
    found = _YES_OR_NO.match(sentence)
    if found and (found.end() == len(sentence) or asks_yes_or_no(question)):
        return _hypothesis(question, is_yes=bool(found[1])), sentence[found.end() :]
    clause = FIRST_CLAUSE.match(sentence)
    tries = [(clause[1], sentence[clause.end() :])] if clause else []
    is_told = _ASKS_TO_BE_TOLD.search(question)
    is_request = asks_yes_or_no(question) or (_WANTS.search(question) and not is_told)
    # An opening that would otherwise be small talk may agree too.
    for talk, rest in [*tries, (sentence, "")]:
        is_open = len(words(talk)) <= _LONGEST_ASSENT and not _COMMITS_TO_NOTHING.search(talk)
        says_yes = any(map(_ACKNOWLEDGES.fullmatch, re.split(r"[,;—] ?", talk)))
        agrees = (is_request and is_open) or (says_yes and (is_request or not is_told))
        if agrees and question and is_talk(talk):
            return _hypothesis(question, is_yes=True), rest
    return None


def late_assent(sentence: str, question: str) -> str | None:
    """After a claim, most of these words only close the reply. These still agree."""
    agrees = _AGREES.fullmatch(sentence) and (asks_yes_or_no(question) or _WANTS.search(question))
    return _hypothesis(question, is_yes=True) if agrees else None


def _hypothesis(question: str, *, is_yes: bool) -> str:
    last = re.split(r"(?<=[.!?]) ", question)[-1].rstrip("?. ")
    if opening := _TRUE_OR_FALSE.match(question):
        said = question[opening.end() :].rstrip("?. ")
    elif inverted := _INVERTED.fullmatch(last):
        verb, subject, rest = inverted.groups()
        said = " ".join(
            _OTHER_WAY.get(one.lower(), one) for one in (subject, verb.lower(), *rest.split())
        )
    else:
        return f"{question} {'Yes' if is_yes else 'No'}."
    return f"{said.capitalize()}." if is_yes else f"It is not true that {said}."
