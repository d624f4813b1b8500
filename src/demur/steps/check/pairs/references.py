"""Giving a sentence the context that it leans on: its question, its heading, or what "it" is."""

import re

from demur.core.text.negation import has_negation
from demur.core.text.terms import word_set
from demur.core.text.words import content, words

# In characters. A longer sentence is checked in pieces, which must all be supported.
LONGEST_PIECE = 400
VERB = (
    r"is|are|was|were|has|have|had|can|could|will|would|may|might|must|should|does|do|did|isn't"
    r"|aren't|doesn't|don't|won't|can't|cannot"
)
# The words with which a heading or an introduction announces what follows.
FRAME = content(
    "here following follow below step some few several way method tip example option instruction "
    "ingredient direction note summary overview answer response question detail information list "
    "include key main general different various common possible point reason type you your i we "
    "how why when where need use try consider make take simple thing brief about my guide given "
    "based difference between"
)
# In words of content. A sentence longer than these says enough to find its own source.
_LONGEST_FRAGMENT = 4
_LONGEST_VAGUE = 6
_PRONOUN = re.compile(
    r"(?i)(it|they|he|she|its|their|his|her)\b"
    r"(?!(?:'s| is| was| can be| may be) (?:\w+ ){1,2}(?:to|that) )"
)
_SUBJECT = re.compile(
    rf"(?i)((?:(?:the|an?) )?(?:[\w'-]+ ){{1,5}}?)(?:{VERB}|(?-i:[a-z]{{2,}}(?:ed|[^su' ]s)))\b"
    rf"(?! (?:{VERB}|of|and)\b)"
)
_ORDER = re.compile(r"[A-Z][a-z]+ (?:the|an?|your|it) ")
_NO_SUBJECT = word_set(
    "i we you it they he she there this that these those to if when in on for by as of most some"
)


def in_context(
    text: str, question: str, previous: str = "", above: str = "", is_item: bool = False
) -> str:
    """`previous` is the sentence before, and `above` the heading or the line that introduces it."""
    size, lead = len(content(text)), above.rstrip(":")[-LONGEST_PIECE:]
    is_fragment = size <= _LONGEST_FRAGMENT and not _SUBJECT.match(text)
    says_more = not content(lead) <= content(question) | FRAME
    is_label = len(words(lead)) <= _LONGEST_FRAGMENT and size <= _LONGEST_VAGUE
    if has_negation(lead) or (says_more and (is_fragment or is_label)):
        return f"{lead}: {text}"
    pronoun = _PRONOUN.match(text)
    if pronoun and (subject := _subject(previous, pronoun[1].lower())):
        return subject + text[pronoun.end() :]
    is_vague = pronoun and size <= _LONGEST_VAGUE
    if is_vague and previous:
        return f"{previous[-LONGEST_PIECE:]} {text}"
    is_order = bool(_ORDER.match(text)) or (is_item and size > 1 and text.endswith("."))
    is_bare = is_fragment and not is_order and (not previous or (is_item and not above))
    if question and (is_vague or is_bare):
        return f"{question.rstrip('?？.')}? {text}"
    return text


def _subject(sentence: str, pronoun: str) -> str | None:
    """The words before the sentence's verb, where they can stand in for the pronoun."""
    if not (subject := _SUBJECT.match(sentence)) or not _NO_SUBJECT.isdisjoint(words(subject[1])):
        return None
    name = subject[1].strip()
    is_plural = bool(re.search(r"[^su]s$| and ", name))
    if is_plural != (pronoun in ("they", "their")) or not content(name):
        return None
    return f"{name}'s" if pronoun in ("its", "their", "his", "her") else name
