"""Whether a statement added a "not" to its source, or dropped one."""

import re
from collections.abc import Iterator
from itertools import accumulate

from demur.core.text.memory import remembered
from demur.core.text.words import content, words

_CLAUSE_END = re.compile(
    r"[,;:.!?](?: |$)|[()—，；。]| [-–] |\b(?:but|although|while|whereas|because|if|unless|when)\b"
)
_NOT = re.compile(
    r"(?i)\b(?:not(?! only| just)|no(?!\. ?\d| matter)|never|cannot|nicht|kein\w*|nie|pas|jamais"
    r"|nunca|não)\b|(?:\b(?:ca|wo))?n['’]t\b|[不没沒]|ない|ません"
)
# Other ways to deny, whose reach is harder to tell.
_DENIES = re.compile(
    r"(?i)\b(?:without|avoid\w*|exclu\w+|none|neither|nor|nothing|lack\w*|fail\w*|prevent\w*"
    r"|rather than|instead of|unable|refrain|rarely|hardly|prohibit\w*|forbid\w*)\b"
)
# This many words of content around a "not" tell which claim it is about.
_RUN = 3


def has_negation(text: str) -> bool:
    return bool(_NOT.search(text) or _DENIES.search(text))


def changed_negation(statement: str, source: str) -> bool:
    """Whether a run of words is only negated in one text, and only affirmed in the other."""
    return _is_affirmed(statement, source) or _is_affirmed(source, statement)


def _is_affirmed(negating: str, other: str) -> bool:
    own, others = _clauses(negating), _clauses(other)
    for run in {run for clause in own for run in _negated_runs(clause)}:
        holding = [clause for clause in others if run in _row(clause)]
        is_affirmed = holding and not any(map(has_negation, holding))
        if is_affirmed and sum(_row(clause).count(run) for clause in own) == 1:
            return True
    return False


def _clauses(text: str) -> list[str]:
    """Without questions, which affirm nothing."""
    sentences = re.findall(r"[^.!?]*+[.!?]?", text)
    return [one for said in sentences if said[-1:] != "?" for one in _CLAUSE_END.split(said)]


def _negated_runs(clause: str) -> Iterator[str]:
    pieces = _NOT.split(clause)
    rows = [_row(piece).split() for piece in pieces] if len(pieces) > 1 else []
    stems = [stem for row in rows for stem in row]
    for at in accumulate(map(len, rows[:-1])):
        following = stems[at : at + _RUN - bool(at)]
        run = [*stems[max(at - _RUN, 0) : at], *following][-_RUN:]
        if following and len(run) > 1:
            yield f" {' '.join(run)} "


@remembered
def _row(text: str) -> str:
    """Its words of content, between spaces."""
    stems = (stem for word in words(_NOT.sub(" ", text)) for stem in content(word))
    return f" {' '.join(stems)} "
