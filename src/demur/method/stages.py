"""Each kind of call: its template, the form of its reply, and the parser that reads it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Generic, TypeVar

from demur.method.question import Question
from demur.method.replies.answers import answer_text, read_answer
from demur.method.replies.choices import read_choice
from demur.method.replies.claims import Rated, read_claim, read_claims
from demur.method.replies.confidence import read_confidence
from demur.method.replies.needs import Need, read_needs, read_needs_with_roles
from demur.method.replies.text import Unreadable, fields, visible
from demur.method.replies.verdicts import read_certain, read_consistent, read_yes
from demur.models.shape import Cue, Fixed, Free, MayEnd, OneOf, Part, Shape

Reading = TypeVar("Reading", covariant=True)


@dataclass(frozen=True)
class Stage(Generic[Reading]):
    template: str
    read: Callable[[str], Reading]
    shape: Shape
    # Generous, since a service bills what is written and a cut reply is a failed one.
    max_tokens: int
    # The reminder of the format, for the second try.
    form: str
    asks_for_quotes: bool = False


@dataclass(frozen=True)
class Whole:
    """A reply that holds claims and the answer. `answer` is None where the model declines."""

    claims: list[Rated]
    answer: str | None


_NEED = Free(32, may_cut=True)
_ANSWER = Free(96)
_RATING = (Fixed("\nCONFIDENCE:"), OneOf(tuple(f" {rating}" for rating in range(101))))
_CHARACTERS_TO_PICK_FROM = 30_000
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+(?![a-z])|\n(?![a-z])")


@cache
def needs(limit: int) -> Stage[list[Need]]:
    shape: list[Part] = [Fixed("1."), _NEED]
    for number in range(2, limit + 1):
        shape += [MayEnd(), Fixed(f"\n{number}."), _NEED]
    return Stage("cosq_needs", read_needs, tuple(shape), 1024, "1. <an item>\n2. <another item>")


@cache
def needs_with_roles(limit: int) -> Stage[list[Need]]:
    item = (OneOf(("CRITICAL]", "SUPPORTING]")), _NEED)
    shape = (Fixed("["), *item, *(MayEnd(), Fixed("\n["), *item) * (limit - 1))
    form = "[CRITICAL] <an item>\n[SUPPORTING] <another item>"
    return Stage("cosq_needs_roles", read_needs_with_roles, shape, 1024, form)


def claim(template: str, question: Question, *, with_role: bool) -> Stage[Rated]:
    shape, form = _claim_shape(question), _claim_form(question)
    if with_role:
        shape = (Fixed("ROLE:"), OneOf((" critical", " supporting")), Fixed("\n"), *shape)
        form = f"ROLE: <critical or supporting>\n{form}"
    read = partial(_read_claim, with_role=with_role, quoted=bool(question.passages))
    return Stage(f"{template}_quoted" if question.passages else template, read, shape, 512, form)


def _claim_shape(question: Question) -> Shape:
    return (Fixed("FACT:"), Free(160), *_quote_shape(question), *_RATING)


def _quote_shape(question: Question) -> Shape:
    """A small model that is left to copy a sentence improves on it, so it picks one instead."""
    if not question.passages:
        return ()
    if sum(map(len, question.passages)) > _CHARACTERS_TO_PICK_FROM:
        return (Fixed("\nQUOTE:"), Free(80, may_cut=True))
    sentences = (one for passage in question.passages for one in _SENTENCE_END.split(passage))
    choices = [" ".join(sentence.split()) for sentence in sentences if sentence.strip()]
    return (Fixed('\nQUOTE: "'), OneOf(tuple(dict.fromkeys([*choices, "NONE"]))), Fixed('"'))


def _claim_form(question: Question) -> str:
    quote = "QUOTE: <a sentence from the passages, or NONE>\n" if question.passages else ""
    return f"FACT: <one sentence>\n{quote}CONFIDENCE: <0-100>"


# Conditions that share a reply read it one after another.
@lru_cache(maxsize=64)
def _read_claim(reply: str, *, with_role: bool, quoted: bool) -> Rated:
    rated = read_claim(reply, with_role=with_role)
    if quoted and rated.quote is None and rated.confidence > 0:
        raise Unreadable("it has no QUOTE line")
    return rated


def answer(
    template: str, question: Question, *, may_decline: bool = True, reasons: bool = False
) -> Stage[str | None]:
    """Reads a label in multiple choice, and otherwise the answer's text."""
    if question.options:
        shape = (Cue("Answer:"), _labels(question, may_decline))
        read = partial(read_choice, options=question.options)
        return Stage(template, read, shape, 512, "<one option's letter, or ABSTAIN>")
    steps = (Free(160, until=("Answer:", "\n\n"), may_cut=True), Fixed("\n")) if reasons else ()
    return Stage(
        template,
        partial(read_answer, any_length=not may_decline),
        (*steps, Fixed("Answer:"), _ANSWER),
        1024,
        "Answer: <a few words>",
    )


def _labels(question: Question, may_decline: bool) -> OneOf:
    choices = [*question.labels, "ABSTAIN"] if may_decline else question.labels
    return OneOf(tuple(f" {choice}" for choice in choices))


def _answer_line(question: Question, may_decline: bool) -> OneOf | Free:
    return _labels(question, may_decline) if question.options else _ANSWER


def _read_answer_line(reply: str, question: Question) -> str | None:
    if question.options:
        return read_choice(answer_text(reply), question.options)
    return read_answer(reply)


def rated_answer(template: str, question: Question) -> Stage[tuple[str | None, Fraction]]:
    def read(reply: str) -> tuple[str | None, Fraction]:
        found = _read_answer_line(reply, question)
        ratings = [value for name, value in fields(visible(reply)) if name == "confidence"]
        if found is None:
            return None, Fraction(0)
        if not ratings:
            raise Unreadable("it has no CONFIDENCE line")
        return found, min(map(read_confidence, ratings))

    shape = (Fixed("Answer:"), _answer_line(question, False), *_RATING)
    return Stage(template, read, shape, 512, "Answer: <a few words>\nCONFIDENCE: <0-100>")


def whole(template: str, question: Question, limit: int) -> Stage[Whole]:
    def read(reply: str) -> Whole:
        return Whole(read_claims(reply), _read_answer_line(reply, question))

    item = (_NEED, Fixed("\n"), *_claim_shape(question))
    closing = (Fixed("\nAnswer:"), _answer_line(question, True))
    more = (MayEnd(closing), Fixed("\nNEED:"), *item) * (limit - 1)
    form = f"NEED: <an item>\n{_claim_form(question)}\nAnswer: <a few words>"
    shape = (Fixed("NEED:"), *item, *more, *closing)
    return Stage(template, read, shape, 2048, form, bool(question.passages))


def _verdict(template: str, read: Callable[[str], bool], *words: str) -> Stage[bool]:
    shape = (Cue("Verdict:"), OneOf(tuple(f" {word}" for word in words)))
    return Stage(template, read, shape, 256, " or ".join(words))


CERTAINTY = _verdict("binary_certainty", read_certain, "CERTAIN", "UNCERTAIN")
CHECK = _verdict("cosq_consistency_check", read_consistent, "CONSISTENT", "CONTRADICTORY")


def yes_or_no(template: str) -> Stage[bool]:
    return Stage(template, read_yes, (OneOf(("Yes", "No")),), 256, "Yes or No")
