"""Taking "According to passage 2" and "However" off a sentence, which no source could support."""

import re

_NUMBERS = r"\d\d?(?:(?:,|,? and) (?:passage )?\d\d?){0,5}"
SOURCES = (
    r"(?:(?:the|this|these|those|all|both) )?"
    r"(?:(?:given|provided|above|following|three|available|first|second|third) ){0,2}"
    # The number of an article is a fact, and that of a passage is not.
    rf"(?:(?:passages?|context|sources?|documents?)(?: {_NUMBERS})?"
    r"|documentation|texts?|articles?|information)(?: (?:provided|given|above|you provided))?"
)
_REPORTS = (
    r"(?:state|say|mention|suggest|note|explain|indicate|describe|discuss|recommend|add|provide"
    r"|list|highlight|clarifie|detail|emphasize|define|summarize|confirm|show)(?:e?s)?"
)
_FROM_THE_SOURCES = re.compile(
    r"(?:, )?\b(?:based (?:solely )?on|according to|as (?:\w+ed|per) (?:in|by)|as per) "
    rf"(?:the information (?:provided |given )?in )?{SOURCES}(?:,|(?=[.:;]| [a-z]|$))"
    rf"|^(?:in|from) {SOURCES},|(?:^|(?<=[:,] )|\b(?=(?:the |this )?passage)){SOURCES}"
    rf"(?: also| \w+ly| further)? {_REPORTS}(?: that)?\b"
    rf"|\b(?:(?:in|from) )?(?:passages?|source|document) {_NUMBERS}\b:?",
    re.IGNORECASE,
)
_OPENER = re.compile(
    r"\A(?:(?:hi|hello|sure|certainly|of course|okay|ok|unfortunately|(?:good|great) news)[,:!] "
    r"|i'm afraid (?:that )?|(?:just |please )+(?:(?:be|make) sure to |remember to )?"
    r"|(?:however|additionally|also|furthermore|moreover|in addition|finally|lastly|overall|first"
    r"|firstly|second|secondly|third|next|then|therefore|thus|so|for (?:example|instance)"
    r"|in (?:summary|conclusion|short)|alternatively|on the other hand|note|answer)[,:] "
    r"|(?:method|option|step|tip) \d\d?(?:[.:] |:$| (?=\())"
    r"|(?:it(?:'s| is) (?:also )?(?:important to note|worth noting)|(?:please )?note) that )",
    re.IGNORECASE,
)


def cited_numbers(sentence: str) -> tuple[str, ...]:
    named = re.findall(rf"(?i)\b(?:passages?|sources?|documents?) ({_NUMBERS})\b", sentence)
    return tuple(re.findall(r"\d+", " ".join(named)))


def own_claim(sentence: str) -> str:
    """Without the words that only point at the sources or link it to the sentence before."""
    text = sentence.replace("’", "'")
    for _ in range(2):
        text = _OPENER.sub("", _FROM_THE_SOURCES.sub("", text).strip())
    text = " ".join(text.split()).strip(" ,")
    return text[:1].upper() + text[1:] if sentence[:1].isupper() else text
