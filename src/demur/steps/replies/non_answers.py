"""Telling an answer from a statement that there is none to give.

Such statements have endless wordings but few words: a denial, and words about knowing. An answer
brings a word of its own. So "Insufficient detail" declines, and "Insufficient funds" does not.
"""

import re

from demur.core.text.terms import FUNCTION_WORDS, word_set
from demur.steps.replies.given import Given
from demur.steps.replies.refusals import is_refusal

_DENIALS = word_set(
    "not no none never nothing nobody neither unable impossible hard difficult insufficient "
    "insufficiently inadequate incomplete lack lacks lacking missing absent limited little without "
    "beyond outside silent unavailable"
)
_NEEDS = word_set("need needs needed require requires required necessary")
_INFORMATION = word_set(
    "information info data context detail details knowledge answer idea clue comment record "
    "records facts clarification specifics research consensus"
)
_SOURCES = word_set("source sources passage passages text texts document documents claims")
_FINDING_OUT = (
    "know|determin|establish|ascertain|verif|confirm|identif|infer|deduc|conclud|answer|predict"
    "|specif|stat|mention|disclos|announc|record(?=ed)|document(?=ed)"
)
_FOUND_OUT = re.compile(rf"(?:{_FINDING_OUT})(?:n|[ir]?ed|i?able)")
_KNOWING = re.compile(
    rf"(?:{_FINDING_OUT}|say|tell|recall|remember|nam|pinn?|pinpoint|decid|settl|resolv|indicat|assess"
    r"|judg|guess|deriv)(?:[eyn]|i?e?s|[ir]?ed|r?ing|i?able)?"
    r"|said|clear|certain(?:ty)?|sure|confident|aware|evident|apparent|conclusive|conclusion"
)
_UNKNOWN = re.compile(
    rf"un(?:{_FOUND_OUT.pattern}|clear|certain|sure|decided|resolved)|indetermina(?:te|ble)"
    r"|inconclusive|ambiguous|vague|underspecified|debatable|disputed"
)
_HAVING = re.compile(
    r"available|applicable|(?:provid|giv|includ)e[dsn]?|suppl(?:y|ie[ds])|find|found|exists?"
    r"|(?:contain|cover|list|offer|support|address|show)(?:s|ed|n)?"
)
_DEPENDS = re.compile(r"depend(?:s|ent|ing)?|var(?:y|ies)")
_SMALL_WORDS = FUNCTION_WORDS | word_set(
    "about above according additional afraid able alone any anyone anything anywhere asked based "
    "because correct definitive due either else enough evidence even exact far further go "
    "here hmm if just may me might more much my one our possible precise present question quite "
    "regarding relevant reliable remain remains seem seems appears simple since single so some "
    "something sorry specific still such sufficient time too unless until very way well yet "
    # What a question asks for, as in "Unknown author".
    "amount artist author cause date identity location number origin person reason value year"
)
_COPULAS = word_set("is are was were be been remains remain")
_VERBS = _COPULAS | word_set("has have can could")
# Sayings that the words alone do not give away.
_SAYINGS = re.compile(
    r"(?:(?:it|that|this) (?:is |remains )?)?(?:(?:yet |remains |still )?to be (?:seen|"
    rf"{_FOUND_OUT.pattern}|decided)|who knows|an open question|anyone guess)$"
    r"|lost to history$|out of scope$|n a$|.* enough to go on$"
    r"|(?:please|(?:can|could) you(?: please)?) (?:clarify|specify|rephrase|be more specific)\b"
    r"|(?:which|what|who) .*(?:do you mean|are you (?:referring to|asking about))$"
    r"|depende(?: del? .*)?$|(?:ça|cela) dépend\b|(?:das |es )?kommt (?:darauf|drauf) an\b|unklar$"
)
# Before a word of the answer's own: "unknown soldier", "no data is lost", "do not tell anyone".
_LEADS_TO_A_FACT = re.compile(
    rf"(?:(?:.* )?(?:an?|the) )?(?:{_UNKNOWN.pattern})|no (?:state|name|\w+ (?:is|are|was|were))"
    r"|(?:do not|never) (?!have).*"
)
_LEAD_IN = re.compile(r"(?:without|based|given|according|because)\b", re.I)
_CLAUSE_END = re.compile(r"[,;:!?()—\n]|(?<!\b\w)\.(?!\w)| [-–] | (?=but |though |although )")
_NAME_OR_NUMBER = re.compile(r"\d+|(?<=[\w,;] )[A-Z]\w+")
_ASKS_WHAT_MATTERS = re.compile(r"depend|\bvar[yi]|determine|affect|factor|influenc", re.I)
_LONGEST_OPENING = 600


def is_non_answer(text: str, given: Given) -> bool:
    """The first clause that says anything decides: "Mars, but I am not sure" is an answer."""
    if is_refusal(text):
        return True
    text = text[:_LONGEST_OPENING].replace("’", "'")
    for clause in _CLAUSE_END.split(text):
        written = _words(clause)
        words = [word.lower() for word in written]
        if words in (["yes"], ["no"]) or _is_title(written):
            return False
        opening = _opening(words)
        if _SAYINGS.match(" ".join(words)):
            return True
        if _says_it_is_lacking(words, opening):
            # "We never disclose salaries" is an answer where a passage says so.
            return opening == words or " ".join(written[: len(opening) + 1]) not in given.passages
        if _is_evasive(words, opening, given):
            # "It depends on the state: 16 in Texas" goes on to answer.
            return all(map(given.holds, _NAME_OR_NUMBER.findall(text.partition(clause)[2])))
        if opening != words and not _LEAD_IN.match(clause.strip()):
            return False
    return False


def _words(clause: str) -> list[str]:
    clause = re.sub(r"\b(can)(?:not|'t)\b", r"\1 not", clause, flags=re.I)
    clause = re.sub(r"n't\b", " not", clause, flags=re.I)
    return re.findall(r"[^\W_]+", re.sub(r"'(?:s|m|d|ve|ll)\b", "", clause, flags=re.I))


def _is_common(word: str) -> bool:
    """Whether a statement that the answer is lacking could use it, whatever the question."""
    sets = (_SMALL_WORDS, _DENIALS, _NEEDS, _INFORMATION, _SOURCES)
    patterns = (_KNOWING, _UNKNOWN, _HAVING, _DEPENDS)
    is_listed = any(word in one for one in sets) or any(one.fullmatch(word) for one in patterns)
    return word not in ("you", "your") and (is_listed or word.endswith("ly"))


def _opening(words: list[str]) -> list[str]:
    """Up to the first word of its own. The middle of "no historical record" is not one."""
    for at, word in enumerate(words):
        describes = at + 1 < len(words) and words[at + 1] in _INFORMATION - {"idea"}
        is_verb = words[at - 1] in ("not", "never")
        if not _is_common(word) and (is_verb or not describes):
            return words[:at]
    return words


def _is_title(written: list[str]) -> bool:
    """As in "Nobody Knows the Trouble I've Seen"."""
    capitals = [_is_common(word.lower()) for word in written[1:] if word[1:] and word.istitle()]
    in_lower_case = {word for word in written if word.islower()} - FUNCTION_WORDS - {"not"}
    is_a_noun = re.search(r"\b[Tt]he Un", " ".join(written))  # "Into the Unknown"
    return bool(is_a_noun or set(capitals) == {True, False}) and not in_lower_case


def _says_it_is_lacking(words: list[str], opening: list[str]) -> bool:
    is_whole = opening == words
    if not is_whole and _LEADS_TO_A_FACT.fullmatch(" ".join(opening)):
        return False
    said = set(opening)
    informs, knows = bool(said & _INFORMATION), _has(_KNOWING, opening)
    if _has(_UNKNOWN, opening):
        return True
    if said & _DENIALS:
        # "There is no evidence that ..." is an answer, and "Not enough evidence" is not.
        is_unproven = is_whole and ("evidence" in said or words[-1] == "given")
        return informs or knows or is_unproven or (bool(said & _SOURCES) and _has(_HAVING, opening))
    return bool(said & _NEEDS) and (informs or (knows and "i" in said))


def _is_evasive(words: list[str], opening: list[str], given: Given) -> bool:
    """Whether it says what the answer depends on, or that something is not known.

    Either is an answer if the question asks for it or a passage says it.
    """
    if opening == words and _has(_DEPENDS, words):
        return True
    # Not the last word of the opening, which describes the next: "the dependent variable".
    if _has(_DEPENDS, opening[:-1]):
        return not _ASKS_WHAT_MATTERS.search(given.text)
    verb = next((at for at, word in enumerate(words) if word in _VERBS), 0)
    if not verb or {"that", "which", "who", "whose", "when"} & set(words[1:verb]):
        return False
    predicate = _opening(words[verb:])
    for at, word in enumerate(predicate):
        before, after = set(predicate[:at]), words[verb + at + 1 : verb + at + 2]
        is_found = _FOUND_OUT.fullmatch(word) or (word == "given" and not after)
        is_denied = is_found and before & _DENIALS and before & _COPULAS
        if is_denied or (_UNKNOWN.fullmatch(word) and before.isdisjoint(("a", "an", "the"))):
            is_a_fact = after in (["for"], ["as"], ["to"], ["until"])  # "is not known for"
            return not is_a_fact and " ".join(predicate[: at + 1]) not in given.passages
    return False


def _has(pattern: re.Pattern[str], words: list[str]) -> bool:
    return any(map(pattern.fullmatch, words))
