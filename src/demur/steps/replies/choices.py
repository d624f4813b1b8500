"""An option's label. Every condition reads it with this one parser, which refuses in doubt."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from demur.steps.replies.answers import declines
from demur.steps.replies.fields import fields, json_reply
from demur.steps.replies.given import NOTHING, Given, is_in_quotes
from demur.steps.replies.picks import (
    ABSTAIN,
    BARE_LABEL,
    LABEL_MENTION,
    MARKUP,
    by_wording,
    leading_pick,
)
from demur.steps.replies.text import Unreadable, undecorated, visible

_STATEMENT = re.compile(
    r"(?:\b(?:answer|antwort|respuesta|réponse|resposta|risposta|ответ)|答案|答え|정답"
    r"|\b(?:correct|best|right|closest|final|my|selected|chosen) (?:option|choice|one|pick))"
    r"(?: \w+ \w+ question)?[*_]{0,2}"
    r"(?:\s?(?:is|would be|should be|must be)\b\s?:?|\s?[:=：]| [-–—] |[是は][:：]?)"
    r"|^#+ (?:final )?answer[ \t]*$|\\boxed"
    r"|\bI(?:['’]d|['’]ll| would| will)? (?:choose|pick|select|go (?:with|for))\b",
    re.I | re.M,
)
# What comes before a statement that the reply does not stand behind.
_SUPPOSED = re.compile(
    r"\b(?:if|whether|unless|suppose|assum(?:e|ing)|doubt|(?:not|\w+n't) (?:think|believe|sure)"
    r"|(?:some|many|people|others|might|may) (?:say|think|claim)|wrong|incorrect|tempting)"
    r"(?: that)?(?: the)?(?: correct| right| best)? $",
    re.I,
)
_CORRECTION = re.compile(r"\b(?:wait|actually|sorry|correction|mistake|final|no[,.])", re.I)
_IS_CORRECT = re.compile(r"(?:\b[Oo]ption |\()([A-Z])\)? is (?:the )?(?:correct|right|best)\b")
_MARKED_LABEL = re.compile(r"(?<!\w)\(([A-Z])\)|\b[Oo]ption ([A-Z])\b|(?<= )([A-Z])\)")
_CONCLUSION = re.compile(r"(?:\b(?:is|are|be|that|to|so|hence|therefore|it's)[,:]? |\. )$", re.I)
# With no brackets or "option" to mark it, a letter needs a plainer lead.
_PLAIN_CONCLUSION = re.compile(
    r"(?:^|[,.] )(?:(?:so|hence|therefore),? (?:it is |it's )?"
    r"|(?:I (?:think|believe) )?(?:it is|it's) |I(?: think| believe|'d say| would say) )"
    r"(?P<pick>[^,]+)$",
    re.I,
)
_DOUBT = re.compile(
    r"\b(?:not|no|none|if|might|could|may|either|incorrect|wrong|false|however|but)\b|n't", re.I
)
_MOST_STATEMENTS = 500
_LONGEST_PICK = 2000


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
    stated = (
        (mark, leading_pick(text[mark.end() :][:_LONGEST_PICK], options, announced=True))
        for mark in marks
        if not _is_quoted(text, mark, given)
        and not _SUPPOSED.search(text, max(mark.start() - 50, 0), mark.start())
    )
    if picks := [(mark, pick) for mark, pick in stated if pick]:
        label = _last_pick(text, picks)
    else:
        label = _unstated(MARKUP.sub("", undecorated(text)).strip(), options, given)
    if label == ABSTAIN:
        return None
    if label is None or label not in ascii_uppercase[: len(options)]:
        raise Unreadable("it does not name exactly one option")
    return label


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
    earlier = [(mark, pick) for mark, pick in picks if pick not in (last, ABSTAIN)]
    if not earlier or last == ABSTAIN:
        return last
    corrected = _CORRECTION.search(text, earlier[-1][0].end(), last_mark.end())
    return last if corrected and len({pick for _, pick in earlier}) == 1 else None


def _unstated(text: str, options: Sequence[str], given: Given) -> str | None:
    """Without "the answer is", a pick must open the reply or be its conclusion."""
    last_line = text.rpartition("\n")[2]
    if last_line.strip(" .").upper() == ABSTAIN:
        return ABSTAIN
    is_list = len(set(re.findall(r"^ ?\(?([A-Za-z])(?:[).:]|$)", text, re.M))) > 1
    picks = {mark[1] for mark in _IS_CORRECT.finditer(text) if not _is_quoted(text, mark, given)}
    if not is_list:
        if opening := leading_pick(text[:_LONGEST_PICK], options, announced=False):
            picks.add(opening)
        if re.fullmatch(BARE_LABEL, last_line.strip()):
            picks.add(last_line.strip(" ().").upper())
    ending = last_line[-_LONGEST_PICK:]
    if concluded := _concluded(ending, options, given) or _said_plainly(ending, options, given):
        picks.add(concluded)
    # Beside II or III, "(I) is correct" is about a numbered statement.
    is_numeral = picks == {"I"} and re.search(r"\(I[IV]I?\)", text)
    return picks.pop() if len(picks) == 1 and not is_numeral else None


def _concluded(line: str, options: Sequence[str], given: Given) -> str | None:
    """As in "...is (C) Jupiter." or "Jupiter (C)", on a line that marks no other option."""
    mentions = list(_MARKED_LABEL.finditer(line))
    labels = {mention[mention.lastindex or 0] for mention in mentions}
    if len(labels) != 1 or _is_quoted(line, mentions[-1], given):
        return None
    label, lead, rest = labels.pop(), line[: mentions[-1].start()], line[mentions[-1].end() :]
    wording, _, afterwards = rest.strip(" .:,-–—").partition(". ")
    if wording and label not in (by_wording(wording, options), by_wording(rest, options)):
        return None
    if by_wording(lead, options) == label and not wording:
        return label
    sentence = re.split(r"[.!?] ", lead)[-1]
    is_plain = _CONCLUSION.search(lead[-20:]) and not _DOUBT.search(f"{sentence} {afterwards}")
    return label if is_plain else None


def _said_plainly(line: str, options: Sequence[str], given: Given) -> str | None:
    """As in "I think C" or "..., so it is Jupiter", at the end of a line with no doubt in it."""
    found = _PLAIN_CONCLUSION.search(line.replace("’", "'").rstrip(" .!"))
    if not found or _DOUBT.search(line) or given.holds(found[0].lstrip(",. ")):
        return None
    pick, mentioned = found["pick"], set(LABEL_MENTION.findall(line))
    # Among "vitamin C" and "vitamin D", the letter may be either a label or a name.
    is_label = pick in mentioned and not any(pick in option.split() for option in options)
    label = pick if is_label else by_wording(pick, options)
    return label if mentioned <= {label} else None
