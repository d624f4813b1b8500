"""The option that a piece of text starts by picking, unless it goes on to put that in doubt."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from demur.steps.replies.refusals import is_refusal

ABSTAIN, DOUBTFUL = "ABSTAIN", "?"
BARE_LABEL = r"\(?[A-Za-z]\)?\.?"
MARKUP = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\b|\\[()\[\]]|[$*_`{}\"“”]")
# A capital that stands alone, and is not the word "A" or "I", an initial or part of a formula.
LABEL_MENTION = re.compile(
    r"(?<![\w'’^°\\.-])(?<!\d )(?![AI] (?!is |or |and |could |might )[a-z\d])"
    r"([A-Z])(?![\w'’(^-]|\.\w| ?=)"
)

_LEAD = (
    r"\s{0,9}(?:(?i:therefore|thus|so|probably|most likely|clearly|definitely|option|choice"
    r"|letter)[,:]? ){0,2}"
)
_LABEL = re.compile(rf"{_LEAD}(?P<open>[(\[])?(?P<label>[A-Za-z])(?![\w'’+/=^(-]|\.\w)(?P<rest>.*)")
# What may follow a label. After anything else the letter is a word or a symbol: "A 12-year orbit".
_AFTER_LABEL = re.compile(
    r"\s*$|[)\].:,;!?。]| [-–—(]| (?:because|since|as|which|given|based|or|and|is|isn't)\b"
)
# "A" and "I" are also words and initials, and they open lists. So they need more to be a label.
_REASON_FOLLOWS = re.compile(
    r"\W*$|\W+(?:because|since|which|as (?:it|this|that|the)|is|isn't|or)\b", re.I
)
_IS_A_WORD = re.compile(r"I,|[AI] (?:[a-z]|\([^()]*\) [a-z])")
_SECOND_ITEM = {"A": "B", "I": "II"}
_WITHDRAWN = re.compile(
    r"[)\]]*(?:\?|,? (?:if|unless|depending)\b"
    r"| (?:is(?! (?:the |my )?(?:most \w+|correct|right|best|answer|true|closest|choice))"
    r"|isn't|cannot|can't|does not|doesn't|fails)\b"
    r"|\W*(?:no|wrong|incorrect|false)(?:[.,;]|$)"
    r"|.{0,20}\b(?:that|this|which)(?:'s| is) (?:wrong|incorrect|not (?:right|correct)))",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[\w)][\w)])[.!] |^[)\]]?[.!] (?=[A-Z][a-z])|\n")
_REASON = re.compile(r"\b(?:because|since)\b")
_JOINS = re.compile(r"\W*(?:(?:or|and)\W+)?")
_SECOND_THOUGHT = re.compile(
    r"\b(?:wait|actually|instead|correction|maybe|perhaps|possibl[ey]|could|might|also|equally)\b",
    re.I,
)
_SET_ASIDE_BEFORE = re.compile(r"\b(?:not|than|unlike|nor|out|over)\W+(?:options? \W?)?$", re.I)
_SET_ASIDE_AFTER = re.compile(
    r"[^.;]{0,80}?(?:\b(?:not|no|too|wrong|incorrect|false|cannot|ruled out)\b|n't)", re.I
)
_NO_OPTION = re.compile(
    r"\W*(?:none of (?:the|these)|not (?:listed|(?:\w+ )?(?:among|in|any of) the)\b)", re.I
)


def leading_pick(text: str, options: Sequence[str], *, announced: bool) -> str | None:
    """A label, `ABSTAIN`, `DOUBTFUL` or None. `announced` is for what follows "the answer is"."""
    line, _, more = MARKUP.sub("", text).strip().partition("\n")
    if not re.fullmatch(BARE_LABEL, line.strip()) and (worded := by_wording(line, options)):
        label, rest = worded, ""
    elif found := _leading_label(line, options, announced):
        label, rest = found
    else:
        # "I cannot say" may as well introduce a choice as withhold one.
        hedges = re.search(r"\b(?:say|tell|but|sure|certain)\b", line, re.I)
        return ABSTAIN if (is_refusal(line) and not hedges) or _NO_OPTION.match(line) else None
    # The first line of a list of the options is no choice.
    listed = re.match(r"[ \t]*(?:or |and )?\(?([A-Za-z])(?:[).:]|$)", more, re.M)
    is_list = (listed and listed[1].upper() != label) or _opens_a_list(label, f"{rest}\n{more}")
    if is_list or _WITHDRAWN.match(rest):
        return DOUBTFUL
    others = {one: option for one, option in _labelled(options).items() if one != label}
    return DOUBTFUL if _has_rival(f"{rest}\n{more}", others, announced) else label


def by_wording(line: str, options: Sequence[str]) -> str | None:
    wording = plain(line)
    same = [label for label, option in _labelled(options).items() if option == wording]
    return same[0] if len(same) == 1 and wording else None


def plain(text: str) -> str:
    return " ".join(MARKUP.sub("", text).replace("’", "'").casefold().split()).rstrip(".")


def _labelled(options: Sequence[str]) -> dict[str, str]:
    """Each option's plain wording, by its label."""
    return dict(zip(ascii_uppercase, map(plain, options), strict=False))


def _opens_a_list(label: str, rest: str) -> bool:
    """Whether a second item follows, on a new line or after a stop or a bracket."""
    if label not in _SECOND_ITEM:
        return False
    second = _SECOND_ITEM[label]
    item = rf"(?:^[ \t#]*|[.;,] |\()(?:{second}|{second.lower()})(?:[.):]| [-–—])\s+\w"
    numerals = label == "I" and re.match(r"\W*(?:and |or )?\W*(?:I[IVX]|V)I*\b", rest)
    return bool(numerals or re.search(item, rest, re.M))


def _leading_label(line: str, options: Sequence[str], announced: bool) -> tuple[str, str] | None:
    """The label, and what follows it and its option's own wording."""
    found = _LABEL.match(line)
    if not found:
        return None
    label, rest = found["label"].upper(), found["rest"]
    own = _labelled(options).get(label, "")
    wording = plain(rest.lstrip(")].:,-–—( "))
    if own and wording.startswith(own) and (label not in "AI" or _AFTER_LABEL.match(rest)):
        if by_wording(wording, options) not in (None, label):
            return DOUBTFUL, ""
        spelt = r"\s+".join(map(re.escape, own.split())).replace("'", "['’]")
        return label, re.sub(rf"^[)\].:,(–— -]*{spelt}", "", rest, count=1, flags=re.I)
    if not (found["open"] or _AFTER_LABEL.match(rest)):
        return None
    # A small letter may number the parts of a solution, and "C. elegans" and "J. K." are names.
    if (found["label"].islower() and wording) or re.match(r"\. (?:[a-z]|[A-Z]\.)", rest):
        return None
    if by_wording(wording.rstrip(")"), options) not in (None, label):
        return DOUBTFUL, rest
    if label in "AI" and not _REASON_FOLLOWS.match(rest):
        has_lead = announced or line[: found.start("label")].strip("([ ")
        if not has_lead or _IS_A_WORD.match(label + rest):
            return None
    return label, rest


def _has_rival(text: str, others: dict[str, str], announced: bool) -> bool:
    """Whether the text after a pick names another option, and does not set it aside.

    An announced pick may go on to explain the others, so there only a second thought counts.
    """
    first, *later = _SENTENCE_END.split(text)
    first, *reasons = _REASON.split(first, maxsplit=1)
    explaining = [one for one in (*reasons, *later) if not announced or _SECOND_THOUGHT.search(one)]
    for sentence in (first, *explaining):
        if _offers_wording(plain(sentence), others):
            return True
        for mention in LABEL_MENTION.finditer(sentence):
            is_joined = sentence is first and _JOINS.fullmatch(sentence, 0, mention.start())
            if mention[1] in others and (is_joined or not _is_set_aside(sentence, mention)):
                return True
    return False


def _offers_wording(sentence: str, others: dict[str, str]) -> bool:
    leads = re.finditer(r"\b(?:or|so|actually|it is|it's|must be|could be),? ", sentence)
    return any(
        wording and re.match(rf"{re.escape(wording)}(?!\w)", sentence[lead.end() :])
        for lead in leads
        for wording in others.values()
    )


def _is_set_aside(sentence: str, mention: re.Match[str]) -> bool:
    before = _SET_ASIDE_BEFORE.search(sentence, max(mention.start() - 30, 0), mention.start())
    return bool(before or _SET_ASIDE_AFTER.match(sentence, mention.end()))
