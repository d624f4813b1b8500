"""The names in a statement that its source does not have, or has otherwise."""

import re
from collections.abc import Iterable, Set
from itertools import groupby, takewhile
from typing import NamedTuple

from demur.core.text.figures import MONTHS, UNITS
from demur.core.text.memory import remembered
from demur.core.text.quantities import SHORT_FOR
from demur.core.text.spelling import without_accents
from demur.core.text.terms import FUNCTION_WORDS, word_set
from demur.core.text.words import WORD, content, stem

# Quantities are compared by value, and a title may be added or dropped.
_NO_NAMES = FUNCTION_WORDS | {*MONTHS, *UNITS, *SHORT_FOR} | word_set("mr mrs dr yes no not")
_SMALL_CHARACTERS = frozenset("的是在了于由为和与有也都内中是はがをにでとのもへだすま")
_ORDINARY_ENDING = ("s", "ing", "ly", "ed", "tion")
_VERB = re.compile(r"[a-z]+(?:[^su]s|ed)|is|had|can|will|won|led|wrote|made|met|ran|said|built")
_OPENS = re.compile(r'[.!?:;"“(]|\s[-–—]\s')
_LONGEST_CHANGE = 3


class _Word(NamedTuple):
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


def _names(text: str) -> list[list[_Word]]:
    words = [word for word in _words(text) if word.key not in ("of", "and")]
    runs = (list(run) for is_name, run in groupby(words, lambda w: w.may_be_name) if is_name)
    return [run for run in runs if any(word.is_name for word in run)]


def _initials(name: list[_Word]) -> str:
    """ "us" for "United States", so that either may stand for the other."""
    return "".join(word.key[0] for word in name)


def name_keys(text: str) -> set[str]:
    return {word.key for word in _words(text) if word.is_name}


def known_names(texts: Iterable[str]) -> set[str]:
    """All that a name may be, if it comes from these texts."""
    known: set[str] = set()
    for text in texts:
        known |= content(text) | {_initials(name) for name in _names(text) if len(name) > 1}
    return known


def new_names(statement: str, known: Set[str]) -> list[str]:
    return [
        word.text
        for name in _names(statement)
        if len(name) == 1 or _initials(name) not in known
        for word in name
        if word.is_name and len(word.text) > 1 and not known & {word.key, word.text.casefold()}
    ]


def changed_name(statement: str, source: str, question: str) -> bool:
    """Whether a name stands where `source` has another."""
    said, had = _words(statement), _words(source)
    in_statement = {word.key for word in said} | known_names([statement])
    in_source = {word.key for word in had} | known_names([source])
    # In another word order: each text has a name of its own, which the question did not bring.
    asked = {word.key for word in _words(question)}
    if _has_other(source, in_statement | asked) and _has_other(statement, in_source | asked):
        return True
    is_rival = [word.may_be_name and word.key not in in_statement for word in had]
    return any(
        _stands_for(said, start, stop, had, place)
        for is_shared, run in groupby(range(len(said)), lambda at: said[at].key in in_source)
        for start, stop in (() if is_shared else _name_spans(said, list(run)))
        for place in range(len(had) - (stop - start) + 1)
        if all(is_rival[place : place + stop - start])
    )


def _has_other(text: str, known: Set[str]) -> bool:
    return any(not known & {_initials(name), *(w.key for w in name)} for name in _names(text))


def _name_spans(said: tuple[_Word, ...], run: list[int]) -> list[tuple[int, int]]:
    """Where a name may be, in a run of words that the source lacks."""
    # A few words in lower case may be a name that was typed without its capitals.
    is_short = len(said) <= _LONGEST_CHANGE + 1 and not any(w.text[0].isupper() for w in said)
    if not is_short and said[run[0]].text.upper() != said[run[0]].text.lower():
        # Only the end of the run that touches a shared word can be placed.
        return [(at, at + 1) for at in (run[0], run[-1]) if said[at].may_be_name]
    is_name = len(run) <= _LONGEST_CHANGE and all(_is_wordy(said[at]) for at in run)
    return [(run[0], run[-1] + 1)] if is_name else []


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
    telling = [word for word in (*before, *after) if word.text.casefold() not in FUNCTION_WORDS]
    return len(telling) >= (1 if is_all or (new.is_name and old.is_name) else 2)


def _is_a_subject(opening: _Word, rest: tuple[_Word, ...]) -> bool:
    """Whether a capital that opens a sentence is likelier a name than "Refunds" or "Keep"."""
    has_verb = not rest or bool(_VERB.fullmatch(rest[0].text))
    return has_verb and not opening.text.endswith(_ORDINARY_ENDING)


def _shared(said: tuple[_Word, ...], had: tuple[_Word, ...]) -> list[_Word]:
    """The source's words that both begin with."""
    pairs = takewhile(lambda pair: pair[0].key == pair[1].key, zip(said, had, strict=False))
    return [its for _, its in pairs]
