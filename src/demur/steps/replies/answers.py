"""An open answer, exactly as the model wrote it, or the model's refusal to give one."""

import re
from collections.abc import Collection

from demur.core.shape import NEXT_EXAMPLE
from demur.steps.replies.fields import Field, fields
from demur.steps.replies.given import NOTHING, Given
from demur.steps.replies.non_answers import is_non_answer
from demur.steps.replies.text import Unreadable, as_json, is_broken_json, is_placeholder, visible

_ALL_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_SIGN_OFF = re.compile(
    r"\n\s*\n(?:(?:i )?hope (?:this|that) helps|let me know if you (?:have any (?:other |more )?"
    r"questions|need anything else))[.!]?\Z",
    re.I,
)
_SYMBOL = re.compile(r"[^\w\s.<…*_?-]{1,2}")


def read_answer(
    reply: str, given: Given = NOTHING, *, any_length: bool = False, others: Collection[str] = ()
) -> str | None:
    """The answer, or None where the model declines."""
    answer = answer_text(reply, given, any_length=any_length, others=others)
    return None if answer is None or is_non_answer(answer, given) else answer


def answer_text(
    reply: str, given: Given, *, any_length: bool = False, others: Collection[str] = ()
) -> str | None:
    """All that follows `Answer:`, or None if the field for declining is set.

    `others` names the fields that the prompt also asked for, which may follow the answer. A reply
    without the label is its own answer if it is one line, or with `any_length`.
    """
    text = visible(reply, given)
    found = fields(text, given)
    if declines(found):
        return None
    if answers := [_before_next_example(one, given) for one in _answers(found, others)]:
        if len({answer.casefold().rstrip(".") for answer in answers}) > 1:
            raise Unreadable("it gives several answers")
        answer = answers[-1]
    elif any("answer" in field.name for field in found):
        raise Unreadable("its answer is empty")
    elif is_broken_json(text) or (text[0] == "{" and re.search(r'"answer" ?:', text, re.I)):
        raise Unreadable("its JSON has no answer, is broken, or is followed by more text")
    elif any_length or not (found or len(text.splitlines()) > 1 or as_json(text) is not None):
        answer = _unwrapped(text)
    else:
        raise Unreadable("it has no Answer: line")
    if _is_empty(answer):
        raise Unreadable("its answer is empty")
    return answer


def declines(found: list[Field]) -> bool:
    flags = (field.line for field in found if field.name == "abstain")
    return any(not re.fullmatch(r"\W*(?:no|false)\W*", flag, re.I) for flag in flags)


def _answers(found: list[Field], others: Collection[str]) -> list[str]:
    """Each answer runs to the next one, or to a field that the reply still owed."""
    label = "final answer" if any(field.name == "final answer" for field in found) else "answer"
    answers = []
    for place, field in enumerate(found):
        if field.name != label:
            continue
        ends = {label} | {"abstain", *others} - {one.name for one in found[:place]}
        text, last = field.value, field
        for later in found[place + 1 :]:
            if later.name in ends or not last.following:
                if "\n" not in text[len(text.rstrip()) :] and last.following:
                    text = text.rstrip(" \t,;|(")  # what parted two fields on one line
                break
            text, last = text + last.following + later.value, later
        answers.append(_unwrapped(text))
    return [answer for answer in answers if not _is_empty(answer)]


def _before_next_example(text: str, given: Given) -> str:
    """Only a line that is plainly complete is parted from a question that the model made up."""
    answer, mark, question = text.partition(NEXT_EXAMPLE)
    if not mark or (question and given.holds(mark + question.partition("\n")[0])):
        return text
    is_complete = re.fullmatch(r".*[^\s,:;]\s*", answer)
    if not is_complete or question.partition("\n")[0].rstrip()[-1:] not in ("", "?"):
        raise Unreadable("its answer runs on into another question")
    return answer.rstrip()


def _unwrapped(text: str) -> str:
    text = _SIGN_OFF.sub("", text.strip()).rstrip()
    return bold[1] if (bold := _ALL_BOLD.fullmatch(text)) else text


def _is_empty(answer: str) -> bool:
    return is_placeholder(answer) and not _SYMBOL.fullmatch(answer)
