"""The words of an answer that claim nothing: greetings, offers of help, and saying "I don't know".

Each pattern must cover the whole sentence, so that no claim can ride along with a greeting.
"""

import re
from collections.abc import Set

from demur.core.text.words import content
from demur.steps.check.attribution import SOURCES, without_connective
from demur.steps.replies.refusals import is_refusal

_HELP = r"(?:help|assist)(?: you)?(?: further| today| with (?:that|this|anything else))?"
_MORE = (
    r"(?:any |some )?(?:other |more |further |additional )?(?:questions?|concerns|queries|help"
    r"|assistance|information|details?|clarification|anything(?: else)?|more)"
)
_IF_NEEDED = (
    rf"if (?:you(?: have| need| want| require| would like|'d like)(?: to know)? {_MORE}"
    rf"(?: or (?:if you )?(?:need )?{_MORE})?|there(?:'s| is) anything else(?: i can {_HELP}"
    r"(?: with)?| you need| you'd like to know)?)"
)
_INVITATION = (
    r"(?:please |just )?(?:(?:feel free|(?:don't|do not) hesitate) to )?"
    r"(?:let (?:me|us) know|ask(?: me)?|reach out)"
)
_PHRASE = (
    r"hi|hello|hey|there|good (?:morning|afternoon|evening|luck)|ok|okay|alright|and|enjoy"
    r"|sure(?: thing)?|certainly|of course|absolutely|no problem|you(?:'re| are) welcome"
    r"|(?:that(?:'s| is) an? )?(?:great|good|excellent) question|(?:best|kind) regards"
    r"|thank(?:s| you)(?: very much| so much)?"
    r"(?: for (?:asking|reaching out|contacting us|(?:your|the) (?:question|message|patience)))?"
    r"|(?:(?:i|we)(?:'m|'re|'d|'ll| am| are| would| will)(?: be)? )?(?:happy|glad|here) to "
    rf"{_HELP}|(?:i|we) can {_HELP}|have a (?:nice|great|good|wonderful) day"
    r"|(?:(?:i|we) )?hope (?:this|that|it)(?: information| answer)? "
    r"(?:helps(?: you)?|helped|(?:is|was) helpful|answers your question)"
    rf"|{_INVITATION}|(?:or )?{_IF_NEEDED}|how (?:else )?(?:can|may) i {_HELP}"
    rf"|is there anything else(?: (?:that )?(?:i can {_HELP}(?: with)?(?: today)?|you need"
    r"|you(?:'d| would) like to know))?"
    rf"|(?:would you like|do you (?:have|need|want))(?: to know)? {_MORE}|anything else"
    r"|(?:i(?:'m| am) )?sorry(?: to hear that| about that)?|i apologi[sz]e(?: for the confusion)?"
    r"|i understand(?: your (?:confusion|concerns?|frustration|question))?"
    r"|hallo|guten tag|gerne?|(?:vielen )?dank(?:e)?|bonjour|merci|hola|gracias|ciao|olá"
    r"|[你您]好|谢谢|希望(?:这)?对[你您]有(?:所)?帮助|こんにちは|ありがとうございま(?:す|した)"
)
_COURTESY = re.compile(rf"(?:(?:{_PHRASE})\b\W*+){{1,6}}", re.IGNORECASE)
_TOPIC = re.compile(r" (?:about|regarding|on|with) ([^,;:]{1,80})", re.IGNORECASE)
_APOLOGY = re.compile(
    r"(?i)\A(?:(?:i'm |i am )?(?:sorry|afraid)|i apologi[sz]e|unfortunately),? (?:but )?"
)
_NOT_KNOWN = re.compile(
    rf"(?:{SOURCES}(?: (?:do|does|did))?(?: not|n't)|none of {SOURCES}) (?:\w+ly )?"
    r"(?:provide|mention|say|specify|contain|state|include|give|offer|discuss|address)"
    r"|there is no (?:\w+ )?(?:information|mention) (?:about|on|of|in|regarding|provided|given)\b"
    r"|(?:(?:i|we)(?: am|'m| are| was)? )?(?:unable to|not able to|cannot|can't|could not|couldn't)"
    r" (?:answer(?=\W*$| (?:that|this|it|based|from|with|(?:the|your) question)\b)"
    r"|determine (?:that|this|the answer)"
    r"|(?:find|provide) (?:any |that |this )?(?:information|instructions|an answer))"
    r"|i (?:do not|don't) (?:know|have (?:\w+ ){0,2}information)",
    re.IGNORECASE,
)
# After these, a sentence that began by declining goes on to claim something.
_GOES_ON = re.compile(r"(?i)\b(?:but|however|so|though|although|probably|except|other than)\b")
_MAY_GO_ON = re.compile(
    r"(?i)[;:—(]| [-–] |,(?! (?:such as|or|including) )|\b(?:which|because|since|beyond|maybe)\b"
    r"|\b(?:and|as) (?:it|they|the|you|we|there)\b"
)
# The words with which a heading or an introduction announces what follows.
FRAME = content(
    "here following follow below step some few several way method tip example option instruction "
    "ingredient direction note summary overview answer response question detail information list "
    "include key main general different various common possible point reason type you your i we "
    "how why when where need use try consider make take simple thing brief about my guide given "
    "based difference between"
)


def is_courtesy(sentence: str, asked: Set[str]) -> bool:
    """It may name the question's topic, whose words are `asked`: "…questions about refunds"."""
    text = sentence.replace("’", "'").lstrip("¡¿")
    on_topic = _TOPIC.sub(lambda topic: "" if content(topic[1]) <= asked else topic[0], text)
    return any(_COURTESY.fullmatch(one) for one in (text, on_topic))


def declines(sentence: str) -> bool:
    """Whether, as a whole answer, it would be a refusal. A mistake here only abstains."""
    text = _APOLOGY.sub("", sentence.replace("’", "'"))
    return bool(is_refusal(text) or _NOT_KNOWN.match(text)) and not _GOES_ON.search(text)


def disclaims(sentence: str, asked: Set[str]) -> bool:
    """Whether it surely says no more than that something is not known, and so needs no check."""
    text = _APOLOGY.sub("", without_connective(sentence.replace("’", "'")))
    if not (opening := _NOT_KNOWN.match(text)):
        return False
    rest = text[opening.end() :]
    has_figure = any(word[0].isdigit() for word in content(rest) - asked)
    return not (has_figure or _GOES_ON.search(rest) or _MAY_GO_ON.search(rest))
