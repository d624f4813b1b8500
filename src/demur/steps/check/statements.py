"""What each sentence of an answer claims, and which sentences claim nothing."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache

from demur.core.question import Question
from demur.core.text.negation import has_negation
from demur.core.text.pieces import pieces
from demur.core.text.quantities import quantities
from demur.core.text.segments import Segment, leads, segments
from demur.core.text.sources import refers_back
from demur.core.text.words import content, words
from demur.steps.check.attribution import own_claim
from demur.steps.check.courtesy import FRAME, declines, disclaims, is_courtesy
from demur.steps.check.references import LONGEST_PIECE, VERB, in_context

_ASKS_YES_OR_NO = re.compile(
    rf"(?i)(?:^|[,.?] )(?!(?:can|could|would|will) you)(?:{VERB}) "
    r"|^(?!.*\b(?:wh\w+|how|you)\b).*\?$"
)
_YES_OR_NO = ("yes", "no", "ja", "nein", "oui", "non", "sí")
_VERDICT = re.compile(
    rf"(?i)({'|'.join(_YES_OR_NO)}|sure|of course|certainly|absolutely|correct)"
    r"(?:[,.!;:]+\s*| [-–—] |$)"
)
_POINTS_AHEAD = re.compile(r"(?i)\bhere(?:'s| is| are)|\bfollow|\b(?:is|are):$|^(?:how|what|why)")


@dataclass(frozen=True)
class Part:
    """A claim that is judged by itself."""

    text: str
    # The same, with its context.
    hypothesis: str
    is_code: bool = False


@dataclass(frozen=True)
class Statement:
    segment: Segment
    # Empty for a sentence that needs no check.
    parts: tuple[Part, ...]
    # Whether it reads as "I don't know".
    declines: bool


def statements_of(question: Question, answer: str) -> list[Statement]:
    return statements(standalone(question), answer)


def asks_yes_or_no(question: str) -> bool:
    return bool(_ASKS_YES_OR_NO.search(question[-LONGEST_PIECE:]))


def standalone(question: Question) -> str:
    """A follow-up, such as "And on Sundays?", means something only after the turn before it."""
    is_follow_up = len(content(question.text)) <= 2 or refers_back(question.text)
    earlier = [text for role, text in question.history if role == "user"][-1:]
    return " ".join([*earlier * is_follow_up, question.text]).strip()


# Three steps read the same statements.
@lru_cache(maxsize=64)
def statements(question: str, answer: str) -> list[Statement]:
    split, asked, question = segments(answer), content(question), question[-LONGEST_PIECE:]
    texts, lead_of = [own_claim(segment.statement) for segment in split], leads(split)
    first_under = {lead: at for at, lead in reversed(list(enumerate(lead_of)))}
    has_rows = {segment.header for segment in split}
    found, previous = [], ""
    for at, (segment, text, lead) in enumerate(zip(split, texts, lead_of, strict=True)):
        if segment.kind == "code":
            parts = [Part(segment.statement, segment.statement[:LONGEST_PIECE], is_code=True)]
        elif not previous and (verdict := _verdict(segment.statement, question, asked)):
            parts = verdict
        elif _claims_nothing(segment, text, asked, segment in has_rows or at in first_under):
            parts = []
        elif at in first_under:
            # A heading or an introduction is no whole claim until what follows ends it.
            whole = f"{text.rstrip(':')}: {texts[first_under[at]][:LONGEST_PIECE]}"
            parts = [Part(one, one) for one in pieces(whole, 2 * LONGEST_PIECE)]
        else:
            above, is_item = "" if lead is None else texts[lead], segment.kind == "item"
            parts = [
                Part(one, in_context(one, question, previous, above, is_item=is_item))
                for one in pieces(text, LONGEST_PIECE)
            ]
        previous = parts[-1].hypothesis if parts else previous
        is_refusal = declines(text) or declines(segment.statement)
        found.append(Statement(segment, tuple(parts), is_refusal))
    return found


def _verdict(sentence: str, question: str, asked: Set[str]) -> list[Part]:
    """A "Yes" claims what the question asked. So does a "Sure", if it asked for a yes or a no."""
    if not (verdict := _VERDICT.match(sentence)):
        return []
    word, rest = verdict[1].lower(), own_claim(sentence[verdict.end() :])
    if not (_ASKS_YES_OR_NO.search(question) or word in _YES_OR_NO) or (rest and not question):
        return []
    said = "No" if word in ("no", "nein", "non") else "Yes"
    more = pieces(rest, LONGEST_PIECE) if words(rest) and not is_courtesy(rest, asked) else []
    return [
        Part("", f"{question} {said}."),
        *(Part(one, in_context(one, question, "", "", is_item=False)) for one in more),
    ]


def _claims_nothing(segment: Segment, text: str, asked: Set[str], introduces: bool) -> bool:
    if not words(text) or is_courtesy(segment.statement, asked):
        return True
    if disclaims(text, asked) or disclaims(segment.statement, asked):
        return True
    counted = quantities(text)
    if segment.kind == "header":
        return introduces  # each row is judged with the names of its columns
    if not content(counted.wording) <= asked | FRAME or not _are_harmless(text, asked):
        return False
    if not introduces:
        return bool(re.match(r"(?i)here(?:'s| is| are) ", text))
    is_sentence = re.search(rf"\b(?:{VERB})\b", text) or has_negation(text)
    return bool(_POINTS_AHEAD.search(text) or not is_sentence)


def _are_harmless(text: str, asked: Set[str]) -> bool:
    """Whether its numbers are the question's, or only count what follows: "three ways"."""
    return all(
        content(one.written) <= asked or (not one.unit and content(one.noun or "?") <= FRAME)
        for one in quantities(text).found
        if not one.is_loose
    )
