"""The names in a statement that its source does not have, or has otherwise."""

import re
from collections.abc import Set
from dataclasses import dataclass
from itertools import groupby

from demur.core.text.figures import MONTHS, UNITS
from demur.core.text.memory import remembered
from demur.core.text.quantities import SHORT_FOR
from demur.core.text.spelling import without_accents
from demur.core.text.terms import FUNCTION_WORDS, word_set
from demur.core.text.words import UNSPACED, WORD, stem

# Quantities are compared by value, and a title may be added or dropped.
_NO_NAMES = FUNCTION_WORDS | {*MONTHS, *UNITS, *SHORT_FOR} | word_set("mr mrs dr yes no not")
_SMALL_CHARACTERS = frozenset("的是在了于由为和与有也都内中是はがをにでとのもへだすま")
_ORDINARY_ENDING = ("s", "ing", "ly", "ed", "tion")
_VERB = re.compile(r"[a-z]+(?:[^su]s|ed)|is|had|can|will|won|led|wrote|made|met|ran|said|built")
_OPENS = re.compile(r'[.!?:;"“(]|\s[-–—]\s')
_LONGEST_CHANGE = 3


@dataclass(frozen=True, slots=True)
class _Word:
    text: str
    key: str
    is_name: bool
    # A capital that may only open a sentence, or a script with no capitals.
    may_be_name: bool


@remembered
def _words(text: str) -> tuple[_Word, ...]:
    text = without_accents(text)
    words, end = list[_Word](), 0
    for one in WORD.finditer(text):
        word = one[0]
        is_capital = word[0].isupper() and word.casefold() not in _NO_NAMES
        is_name = is_capital and bool(words) and not _OPENS.search(text[end : one.start()])
        caseless = word.upper() == word.lower() and not word[0].isdigit()
        may_be = is_capital or (caseless and word not in _SMALL_CHARACTERS)
        words.append(_Word(word, stem(word.casefold()), is_name, may_be))
        end = one.end()
    return tuple(words)


@remembered
def _keys(text: str) -> frozenset[str]:
    return frozenset(word.key for word in _words(text))


def name_keys(text: str) -> set[str]:
    return {word.key for word in _words(text) if word.is_name}


def initials(text: str) -> set[str]:
    """ "us" for "United States", so that either may stand for the other."""
    return {"".join(word.key[0] for word in name) for name in _names(text) if len(name) > 1}


def _names(text: str) -> list[list[_Word]]:
    words = [word for word in _words(text) if word.key not in ("of", "and")]
    runs = (list(run) for is_name, run in groupby(words, lambda w: w.may_be_name) if is_name)
    return [run for run in runs if any(word.is_name for word in run)]


def new_names(statement: str, known: Set[str]) -> list[str]:
    """`known` holds the stems of the sources and the question, and their names' initials."""
    return [
        word.text
        for name in _names(statement)
        if len(name) == 1 or "".join(word.key[0] for word in name) not in known
        for word in name
        if word.is_name and not _is_known(word, known)
    ]


def _is_known(word: _Word, known: Set[str]) -> bool:
    return word.key in known or word.text.casefold() in known or len(word.text) == 1


def changed_names(statement: str, source: str, question: str) -> list[str]:
    """Those that stand where `source` has another."""
    said, had = _words(statement), _words(source)
    in_statement = {word.key for word in said} | initials(statement)
    in_source = {word.key for word in had} | initials(source)
    changed = []
    at = 0
    for is_shared, group in groupby(said, lambda word: word.key in in_source):
        run = list(group)
        if not is_shared and _replaces(said, at, len(run), had, in_statement):
            changed.append(
                ("" if re.match(UNSPACED, run[0].text) else " ").join(w.text for w in run)
            )
        at += len(run)
    # In another word order: each text has a name of its own, which the question did not bring.
    asked = _keys(question)
    if _names_apart(source, in_statement | asked):
        changed += _names_apart(statement, in_source | asked)
    return list(dict.fromkeys(changed))


def _names_apart(text: str, other: Set[str]) -> list[str]:
    return [
        " ".join(word.text for word in name)
        for name in _names(text)
        if all(word.key not in other for word in name)
        and "".join(word.key[0] for word in name) not in other
    ]


def _replaces(
    said: tuple[_Word, ...], start: int, length: int, had: tuple[_Word, ...], used: Set[str]
) -> bool:
    """Whether the source has other name words between the same neighbours."""
    run, stop = said[start : start + length], start + length
    # A few words in lower case may be a name that was typed without its capitals.
    is_short = len(said) <= _LONGEST_CHANGE + 1 and not any(w.text[0].isupper() for w in said)
    if not is_short and run[0].text.upper() != run[0].text.lower():
        # Only the end of the run that touches a shared word can be placed.
        candidates = [(start, start + 1), (stop - 1, stop)] if length > 1 else [(start, stop)]
        spans = [(a, b) for a, b in candidates if said[a].may_be_name]
    else:
        is_wordy = all(_is_wordy(word) for word in run)
        spans = [(start, stop)] if is_wordy and length <= _LONGEST_CHANGE else []
    return any(
        _stands_for(said, first, last, had, place)
        for first, last in spans
        for place in range(len(had) - (last - first) + 1)
        if all(
            word.may_be_name and word.key not in used for word in had[place : place + last - first]
        )
    )


def _is_wordy(word: _Word) -> bool:
    is_small = not _NO_NAMES.isdisjoint((word.text, word.key)) or word.text in _SMALL_CHARACTERS
    return not is_small and not word.text[0].isdigit()


def _stands_for(
    said: tuple[_Word, ...], start: int, stop: int, had: tuple[_Word, ...], place: int
) -> bool:
    new, old = said[start], had[place]
    if len(new.text) == 1 and new.text.isupper() and old.text.startswith(new.text):
        return False  # an initial
    before = _shared(said[:start][::-1], had[max(place - start, 0) : place][::-1])
    after = _shared(said[stop:], had[place + stop - start : place + len(said) - start])
    # The rest of the name is the same: Henrik Berg for Tomas Berg.
    beside = [
        *zip(before[:1], said[start - 1 :], strict=False),
        *zip(after[:1], said[stop:], strict=False),
    ]
    if any(its.is_name and (own.is_name or new.text.islower()) for its, own in beside):
        return True
    if new.text.islower() and not old.is_name:
        return False
    if new.text[0].isupper() and not new.is_name and not _is_a_subject(new, said[stop:]):
        return False
    is_all = len(before) + len(after) == len(said) - (stop - start)
    content = [word for word in (*before, *after) if word.text.casefold() not in FUNCTION_WORDS]
    return len(content) >= (1 if is_all or (new.is_name and old.is_name) else 2)


def _is_a_subject(opening: _Word, rest: tuple[_Word, ...]) -> bool:
    """Whether a capital that opens a sentence is likelier a name than "Refunds" or "Keep"."""
    has_verb = not rest or bool(_VERB.fullmatch(rest[0].text))
    return has_verb and not opening.text.endswith(_ORDINARY_ENDING)


def _shared(said: tuple[_Word, ...], had: tuple[_Word, ...]) -> list[_Word]:
    """The source's words that both begin with."""
    shared = []
    for one, other in zip(said, had, strict=False):
        if one.key != other.key:
            break
        shared.append(other)
    return shared
