"""An option's label. Every condition reads it with this one parser, which refuses in doubt."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from demur.steps.replies.answers import declines
from demur.steps.replies.fields import fields, json_reply
from demur.steps.replies.given import NOTHING, Given, is_in_quotes
from demur.steps.replies.refusals import is_refusal
from demur.steps.replies.text import Unreadable, undecorated, visible

_MARKUP = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\b|\\[()\[\]]|[$*_`{}\"“”]")
_STATEMENT = re.compile(
    r"(?:\banswer|\b(?:correct|best|right|closest|final|my) (?:option|choice))"
    r"(?: \w+ \w+ question)?[*_]{0,2}(?:\s?(?:is|would be|should be|must be)\b\s?:?|\s?[:=：])"
    r"|^#+ (?:final )?answer[ \t]*$|\\boxed"
    r"|\bI(?:['’]d|['’]ll| would| will)? (?:choose|pick|select|go with)\b",
    re.I | re.M,
)
_LEAD = r"\s{0,9}(?:(?i:therefore|thus|probably|most likely|option|choice|letter)[,:]? ){0,2}"
_LABEL = re.compile(rf"{_LEAD}(?P<open>[(\[])?(?P<label>[A-Za-z])(?![\w'’+/=^(-]|\.\w)(?P<rest>.*)")
# What may follow a label. After anything else the letter is a word or a symbol: "A 12-year orbit".
_AFTER_LABEL = re.compile(
    r"\s*$|[)\].:,;!?]| [-–—(]| (?:because|since|as|which|given|based|or|and|is|isn't)\b"
)
_OTHER_LABEL = r"(?:[Oo]ption )?\(?([A-Z])(?![\w'’]| [a-z]{3})"
_SECOND_PICK = re.compile(
    r"(?:^[)\].]? ?[/,&] ?|\b(?:or|and|maybe|possibly|perhaps|so|actually|instead),? )"
    + _OTHER_LABEL
)
_WITHDRAWN = re.compile(
    r"[)\]]?(?:\?| is (?:not|wrong|incorrect|false)\b| isn't|,? (?:if|unless|depending)\b)"
)
_CORRECTION = re.compile(r"\b(?:wait|actually|sorry|correction|mistake|final|no[,.])", re.I)
_IS_CORRECT = re.compile(r"(?:\b[Oo]ption |\()([A-Z])\)? is (?:the )?(?:correct|right|best)\b")
_MENTION = re.compile(r"(?<!\w)\(([A-Z])\)|\b[Oo]ption ([A-Z])\b")
_CONCLUSION = re.compile(r"(?:\b(?:is|are|be|that|to|so|hence|therefore)[,:]? |\. )$", re.I)
_DOUBT = re.compile(
    r"\b(?:not|no|none|if|might|could|may|either|incorrect|wrong|false)\b|n't", re.I
)
_NO_OPTION = re.compile(
    r"\W*(?:none of (?:the|these)|not (?:listed|(?:\w+ )?(?:among|in|any of) the)\b)", re.I
)
_MOST_STATEMENTS = 500


def read_choice(reply: str, options: Sequence[str], given: Given = NOTHING) -> str | None:
    """The chosen label, or None where the model abstains."""
    text = visible(reply, given)
    if declines(fields(text, given)):
        return None
    if (document := json_reply(text, given, len(text))) is not None:
        text = _choice_in(document)
    text = "\n".join(text.splitlines())
    marks = list(_STATEMENT.finditer(text))
    if len(marks) > _MOST_STATEMENTS:
        raise Unreadable("it names several options")
    own = [mark for mark in marks if not _is_quoted(text, mark, given)]
    stated = [(mark, _stated(text[mark.end() : mark.end() + 2000], options)) for mark in own]
    if picks := [(mark, pick) for mark, pick in stated if pick]:
        label = _last_pick(text, picks)
    else:
        label = _unstated(_MARKUP.sub("", undecorated(text)).strip(), options, given)
    if label == "ABSTAIN":
        return None
    if label is None or label not in ascii_uppercase[: len(options)]:
        raise Unreadable("it does not name exactly one option")
    return label


def is_bare_label(reply: str) -> bool:
    return re.fullmatch(r"\(?[A-Za-z]\)?\.?", reply.strip()) is not None


def _choice_in(document: object) -> str:
    names = ("answer", "final answer", "final_answer", "choice", "option", "label")
    pairs = document.items() if isinstance(document, dict) else ()
    values = [value for name, value in pairs if name.lower() in names and isinstance(value, str)]
    return "\n".join(f"Answer: {value}" for value in values if value.strip())


def _is_quoted(text: str, mark: re.Match[str], given: Given) -> bool:
    return given.is_copied(text, *mark.span(), 0 if is_in_quotes(text, mark.start()) else 2)


def _last_pick(text: str, picks: list[tuple[re.Match[str], str]]) -> str | None:
    """One change of mind counts if the reply says that it is one. More is a list of guesses."""
    last_mark, last = picks[-1]
    earlier = [(mark, pick) for mark, pick in picks if pick not in (last, "ABSTAIN")]
    if not earlier or last == "ABSTAIN":
        return last
    corrected = _CORRECTION.search(text, earlier[-1][0].end(), last_mark.end())
    return last if corrected and len({pick for _, pick in earlier}) == 1 else None


def _stated(following: str, options: Sequence[str]) -> str | None:
    """The pick that a text starts with: a label, "ABSTAIN", "?" for a doubtful one, or None."""
    line, _, more = _MARKUP.sub("", following).strip().partition("\n")
    if not is_bare_label(line) and (worded := _by_wording(line, options)):
        return worded
    if label := _leading_label(line, options):
        # The first line of a list of the options is no choice.
        listed = re.match(r"\s*(?:or |and )?\(?([A-Za-z])(?:[).:]|$)", more, re.M)
        return "?" if listed and listed[1].upper() != label else label
    # "I cannot say" may as well introduce a choice as withhold one.
    refuses = is_refusal(line) and not re.search(r"\b(?:say|tell|but|sure|certain)\b", line, re.I)
    return "ABSTAIN" if refuses or _NO_OPTION.match(line) else None


def _leading_label(line: str, options: Sequence[str]) -> str | None:
    found = _LABEL.match(line)
    if not found:
        return None
    label, rest = found["label"].upper(), found["rest"]
    own = (
        _plain(options[ord(label) - ord("A")]) if label in ascii_uppercase[: len(options)] else None
    )
    wording = _plain(rest.lstrip(")].:,-–— "))
    is_own_wording = bool(own) and wording.startswith(own or "")
    if (
        not found["open"]
        and not _AFTER_LABEL.match(rest)
        and not (is_own_wording and label not in "AI")
    ):
        return None
    # A small letter may number the parts of a solution, and "C. elegans" and "J. K." are names.
    is_small = found["label"].islower() and wording
    if not is_own_wording and (is_small or re.match(r"\. (?:[a-z]|[A-Z]\.)", rest)):
        return None
    after = (
        re.sub(re.escape(own), "", rest, count=1, flags=re.I) if own and is_own_wording else rest
    )
    sentence = re.split(r"(?<=\w\w)[.!] |\b(?:because|since)\b", after, maxsplit=1)[0]
    others = [_plain(option) for option in options if _plain(option) not in (own, "")]
    rivals = [pick for pick in _SECOND_PICK.findall(sentence) if pick != label]
    alternative = re.search(r"\bor (.*)", _plain(sentence))
    if (
        set(rivals) & set(ascii_uppercase[: len(options)])
        or _WITHDRAWN.match(after)
        or (not is_own_wording and wording.strip("() ") in others)
        or (alternative and any(alternative[1].startswith(other) for other in others))
    ):
        return "?"
    return label


def _unstated(text: str, options: Sequence[str], given: Given) -> str | None:
    """Without "the answer is", a pick must open the reply or be its conclusion."""
    last_line = text.rpartition("\n")[2]
    if last_line.strip(" .").upper() == "ABSTAIN":
        return "ABSTAIN"
    is_list = len(set(re.findall(r"^ ?\(?([A-Za-z])(?:[).:]|$)", text, re.M))) > 1
    picks = {mark[1] for mark in _IS_CORRECT.finditer(text) if not _is_quoted(text, mark, given)}
    if not is_list:
        if opening := _stated(text[:2000], options):
            picks.add(opening)
        if is_bare_label(last_line):
            picks.add(last_line.strip(" ().").upper())
    picks |= _concluded(last_line, options, given)
    return picks.pop() if len(picks) == 1 else None


def _concluded(line: str, options: Sequence[str], given: Given) -> set[str]:
    """ "...is (C) Jupiter.", at the very end of a line that mentions no other option."""
    mentions = list(_MENTION.finditer(line))
    if len({mention[1] or mention[2] for mention in mentions}) != 1:
        return set()
    last = mentions[-1]
    label, lead = last[1] or last[2], line[: last.start()]
    sentence = re.split(r"[.!?] ", lead)[-1]
    rest = line[last.end() :].strip(" .:,")
    if rest and _by_wording(rest, options) != label:
        return set()
    is_plain = _CONCLUSION.search(lead[-20:]) and not _DOUBT.search(sentence)
    return {label} if is_plain and not _is_quoted(line, last, given) else set()


def _by_wording(line: str, options: Sequence[str]) -> str | None:
    same = [index for index, option in enumerate(options) if _plain(option) == _plain(line)]
    return ascii_uppercase[same[0]] if len(same) == 1 and _plain(line) else None


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", text).replace("’", "'").casefold().split()).rstrip(".")
