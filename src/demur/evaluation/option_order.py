"""Which options of a question can change places and still mean the same."""

import re

from demur.core.question import Question


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_OPTION = r"(?:option|choice|answer|alternative|response)s?"
_JOINED = (
    r"(?:\s*+(?:[,;&+/、和与或及とや]|\b(?:and|n?or|but|not|plus|as well as|to|through|und|oder"
    r"|noch|als auch|et|ou|ni|y|e|o|como|en|и|или)\b)){1,3}?\s*+"
)
# Not \w, since Chinese and Japanese put no space around a letter.
_LETTER = r"(?<![a-zÀ-ž0-9'’°.])\(?([a-z])(?![a-zÀ-ž0-9'’])[.)]?"
# Things that are themselves named by letters.
_LETTERED = _pattern(
    r"\b(?:vitamin|hepatitis|influenza|type|group|class|grade|plan|protein|point|factor|zone|phase"
    rf"|figure|compound|sample|schedule|serie)e?s?\s++{_LETTER}"
    rf"(?:(?:,? and|,? or|,| ?[&/+]) ?{_LETTER})*+"
)
_TWO_LETTERS = _pattern(rf"{_LETTER}(?={_JOINED}{_LETTER})")
_ONE_LETTER = _pattern(
    rf"^(?:only|just|not)\s++([a-z])\W*+$"
    rf"|^([a-z])\)?\s++(?:only|alone|above|is (?:correct|true|right|false|wrong))\b"
    # The article "a" is no label.
    rf"|\b(?:{_OPTION}|same as|except|but not|than|unlike)\s++((?-i:[A-Za-z](?<!a)|a(?=\W*+$)))\b"
)
# "(i)" is a Roman numeral.
_IN_BRACKETS = _pattern(r"(?<![\w)])\(([a-hj-z])\)")
_FIRST_PART = _pattern(r"\(a\) ")
_NUMBERS = _pattern(
    rf"(?:(?:both|either|neither|only)\s++)?\(?\d\)?(?:{_JOINED}\(?\d\)?)++(?<=[\d)])"
    r"(?:\s++(?:only|both|above|are \w++))?\.?"
)
_BY_PLACE = _pattern(
    rf"\b{_OPTION}\s++#?\(?\d\b|^(?:only )?the (?:former|latter)\b|\b(?:same as|as|see) above\b"
    rf"|\b(?:first|second|third|fourth|last|previous|preceding|next)(?: two| three)? {_OPTION}\b"
    r"|\b(?:first|second|third|last) (?:two|three|(?:and|or) (?:the )?(?:second|third|fourth|last))"
    r"(?:\W*+$| (?:only|are|of the|above)\b)"
    rf"|\b(?:of the|all|none|{_OPTION}) (?:below|following)\W*+$"
    r"|\bthe (?:two|three|one) above\b|^(?:all|none) of the (?:below|following)\b"
)
_ABOVE = _pattern(
    rf"\b(?:of|the|all|none|both|these|those|{_OPTION}|statements|listed|mentioned|given)\s++above\b"
    r"(?!\s++(?:\d|average|the\b|zero|sea\b))|^above\W*+(?:all|both|none|$)"
    r"|\b(?:all|none|any|both|n?either) (?:of )?the (?:preceding|previous|foregoing|aforementioned)"
    r"|oben ?genannt|\bobigen?\b|ci-dessus|précédentes|\banterior[ei]s\b|\bprecedenti\b|\bacima\b"
    r"|bovenstaande|выше(?:перечисл|указ)|перечисленн|以上[都均皆全]|以上(?:选项|答案|说法)|上述|上記"
)
_THE_OTHERS = _pattern(
    r"(?:all|none(?!\W*+$)|both|n?either|any)(?:\W++(?:one|of|the|these|those|them|others?|two"
    rf"|three|four|{_OPTION}|statements|listed|given|mentioned|are|is|correct|true|right|false"
    r"|wrong|apply)\b)*+\W*+"
)


def movable_options(question: Question) -> int:
    """How many options, from the first on, may be put in any order."""
    options = [" ".join(option.split()) for option in question.options]
    if _carry_labels(options, question.labels) or any(_names_another(o, question) for o in options):
        return 0
    count = next((at for at, option in enumerate(options) if _ABOVE.search(option)), len(options))
    while count and _THE_OTHERS.fullmatch(options[count - 1]):
        count -= 1
    return count


def _carry_labels(options: list[str], labels: str) -> bool:
    """As in "A) Venus", which could not be shown under another letter."""
    return all(
        re.match(rf"\(?{label}(?:[.):]\s|[.)]?$)", option, re.IGNORECASE)
        for label, option in zip(labels, options, strict=True)
    )


def _names_another(option: str, question: Question) -> bool:
    labels = set(question.labels)
    text = _LETTERED.sub("…", option)
    pairs = ({one.upper() for one in pair} for pair in _TWO_LETTERS.findall(text))
    if any(len(pair) == 2 and pair <= labels for pair in pairs):
        return True
    if any("".join(groups).upper() in labels for groups in _ONE_LETTER.findall(text)):
        return True
    # Where every option answers parts (a) and (b), those are the question's.
    in_brackets = {letter.upper() for letter in _IN_BRACKETS.findall(text)}
    if in_brackets & labels and not all(map(_FIRST_PART.match, question.options)):
        return True
    return bool(_BY_PLACE.search(option)) or _numbers_others(option, question)


def _numbers_others(option: str, question: Question) -> bool:
    """Numbers, as in "1 and 2", mean options, unless the question numbers statements of its own."""
    if not _NUMBERS.fullmatch(option) or not re.search(r"[^\W\d]|&", option):
        return False
    numbers = map(int, re.findall(r"\d", option))
    within = all(0 < number <= len(question.options) for number in numbers)
    return within and not re.search(r"(?<!\S)\(?1[.):]\s", question.text)
