"""An option's label. Every condition reads it with this one parser."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from demur.steps.replies.answers import is_refusal
from demur.steps.replies.text import Unreadable, as_json, visible

_MARKUP = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\b|\\[()\[\]]|[$*_`{}\"“”]")
_STATEMENT = re.compile(
    r"(?:\banswer|\b(?:correct|best|right|closest|final|my) (?:option|choice))"
    r"(?: \w+ \w+ question)?(?:\s?(?:is|would be|should be|must be)\b\s?:?|\s?[:=：])"
    r"|\\boxed|\bI (?:choose|pick|select)\b",
    re.I,
)
_LEAD = r"\s{0,9}(?:(?i:therefore|thus|probably|most likely|option|choice|letter)[,:]? ){0,2}"
_LABEL = re.compile(rf"{_LEAD}(?P<open>[(\[])?(?P<label>[A-Za-z])(?![\w'’+/=^-]|\.\w)(?P<rest>.*)")
_ANOTHER_LABEL = re.compile(
    r"[)\].]?,? ?(?:or|and|/|,|&)(?: maybe| possibly| option)? ?\(?[A-Z](?![\w'’]| [a-z]{3})"
)
_WITHDRAWN = re.compile(r"[)\]]?(?:\?| is (?:not|wrong|incorrect|false)\b| isn't)")
_GOES_ON = re.compile(
    r" (?:because|since|as|which|given|based|is (?:the )?(?:correct|right|best|answer))\b"
)
_STATED_LABEL = re.compile(r"(?i:answer(?: is|:)) \(?([A-Z])\b")
_IS_CORRECT = re.compile(r"(?:\b[Oo]ption |\()([A-Z])\)? is (?:the )?(?:correct|right|best)\b")


def read_choice(reply: str, options: Sequence[str]) -> str | None:
    """The chosen label, or None where the model abstains."""
    text = visible(reply)
    if isinstance(document := as_json(text), dict):
        text = "\n".join(f"{name}: {value}" for name, value in document.items())
    text = _MARKUP.sub("", text).strip()
    labels = ascii_uppercase[: len(options)]
    statements = [text[mark.end() : mark.end() + 2000] for mark in _STATEMENT.finditer(text)]
    # One change of mind is a correction. More is a list of guesses.
    if len(set(_STATED_LABEL.findall(text))) > 2:
        raise Unreadable("it names several options")
    for said in [*reversed(statements), *([] if _is_a_list(text) else [text])]:
        line = said.strip().partition("\n")[0]
        if label := _leading_label(line, labels) or _by_wording(line, options):
            return label
        if _abstains(line):
            return None
    concluded: set[str] = set(_IS_CORRECT.findall(text))
    last_line = text.rpartition("\n")[2]
    if not concluded and is_bare_label(last_line) and not _is_a_list(text):
        concluded = {last_line.strip(" ().").upper()}
    if len(concluded) == 1 and concluded <= set(labels):
        return concluded.pop()
    if last_line.strip(" .").upper() == "ABSTAIN":
        return None
    raise Unreadable("it does not name exactly one option")


def is_bare_label(reply: str) -> bool:
    return re.fullmatch(r"\(?[A-Za-z]\)?\.?", reply.strip()) is not None


def _leading_label(line: str, labels: str) -> str | None:
    found = _LABEL.match(line)
    if not found:
        return None
    label, rest = found["label"], found["rest"]
    # "A planet" and "I think" are words, and a small letter is a label only on its own.
    is_word = re.match(r" +[^\W\d]", rest) and not _GOES_ON.match(rest)
    if not found["open"] and (is_word or (label.islower() and rest.strip(" .") and rest[0] != ")")):
        return None
    if _ANOTHER_LABEL.match(rest) or _WITHDRAWN.match(rest) or label.upper() not in labels:
        raise Unreadable("it does not name exactly one option")
    return label.upper()


def _by_wording(line: str, options: Sequence[str]) -> str | None:
    def plain(text: str) -> str:
        return " ".join(_MARKUP.sub("", text).replace("’", "'").casefold().split()).rstrip(".")

    same = [index for index, option in enumerate(options) if plain(option) == plain(line)]
    return ascii_uppercase[same[0]] if len(same) == 1 else None


def _abstains(line: str) -> bool:
    # "I cannot say" may as well introduce a choice as withhold one.
    return is_refusal(line) and not re.search(r"\b(?:say|tell|but|sure|certain)\b", line, re.I)


def _is_a_list(text: str) -> bool:
    """Of options, or of the parts of a worked solution."""
    starts = set(re.findall(r"^ ?\(?([A-Za-z])(?:[).:]|$)", text, re.M))
    return len(starts) > 1 or (starts == {"a"} and "\n" in text)
