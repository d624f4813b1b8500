"""An open answer, or the model's refusal to give one."""

import re

from demur.steps.replies.text import Unreadable, as_json, fields, is_placeholder, visible

_APOLOGY = r"(?:(?:(?:i(?:'m| am) )?(?:sorry|afraid)|unfortunately|honestly)[,.]? (?:but )?)?"
_REFUSAL = re.compile(
    rf"{_APOLOGY}(?:"
    r"abstain\b|i (?:\w+ )?abstain\b"
    r"|(?:i )?(?:really |honestly )?(?:don't|dont|do not) know\b"
    r"|i (?:don't|do not) have (?:\w+ ){0,3}(?:information|knowledge|access)"
    r"|i have no (?:idea|information|way)"
    r"|(?:i(?:'m| am) )?(?:not (?:\w+ )?(?:sure|certain)|unsure)\b"
    r"|(?:i(?:'m| am)? )?(?:can't|cannot|can not|won't|unable to|not able to) (?:\w+ly )?"
    r"(?:answer|determine|be determined|say|tell|provide|help|assist|give)"
    r"|(?:there is |there's )?(?:not enough|insufficient|no) (?:information|evidence given)"
    r"|(?:(?:the answer|it) is )?"
    r"(?:unknown|not known|not (?:mentioned|stated|specified|provided|given))"
    r"(?=\W*$| in the)"
    r"|the (?:\w+ )?(?:passages?|text|context|claims|facts) (?:do|does)(?: not|n't) "
    r")",
    re.I,
)


def is_refusal(text: str) -> bool:
    text = text.replace("’", "'").lstrip(" *_`\"'“([")
    refusal = _REFUSAL.match(text)
    # "I Don't Know How to Love Him" is a song.
    is_title = (
        refusal
        and re.match(r" [A-Z][a-z]", text[refusal.end() :])
        and refusal[0].split()[-1].istitle()
    )
    return bool(refusal) and not is_title


def answer_text(reply: str, *, any_length: bool = False) -> str:
    """The last `Answer:` line. A reply without one is its own answer, if it is a single line."""
    text = visible(reply)
    found = fields(text)
    answers = [value for name, value in found if name == "answer"]
    if not answers:
        if not any_length and (found or "\n" in text or as_json(text) is not None):
            raise Unreadable("it has no Answer: line")
        answers = [" ".join(text.split())]
    if is_placeholder(answers[-1]) and not re.fullmatch(r"[^\w\s.<…*_-]{1,2}", answers[-1]):
        raise Unreadable("its answer is empty")
    return answers[-1]


def read_answer(reply: str, *, any_length: bool = False) -> str | None:
    """The answer, or None where the model declines."""
    answer = answer_text(reply, any_length=any_length)
    return None if is_refusal(answer) else answer
