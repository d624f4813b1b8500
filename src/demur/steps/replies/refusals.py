"""Ways of saying "I don't know". No list is complete, so prompts also offer a field for it."""

import re

_APOLOGY = r"(?:(?:(?:i(?:'m| am) )?(?:sorry|afraid)|unfortunately|honestly)[,.]? (?:but )?)?"
# "Unknown" declines, and so does "Unknown (not announced)". "Unknown Pleasures" is an answer.
_ALONE = (
    r"(?=\W*$| ?[(,;:—/]| [-–] |\. |\.?\n| yet\b| as of | at (?:present|th(?:is|e) (?:time|mom))"
    r"| (?:from|in|based on) the (?:\w+ )?(?:passages?|text|context|facts|documents?|information))"
)
_SUBJECT = (
    r"(?:(?:(?:the|this|that) )?(?:answer|information|question|data|it|this|that)(?: is|'s)? )?"
    r"(?:currently |still )?"
)
_REFUSAL = re.compile(
    rf"{_APOLOGY}(?:"
    r"abstain\b(?! from (?!answer|respond|guess))|i (?:\w+ )?abstain\b"
    r"|(?:i )?(?:really |honestly )?(?:don't|dont|do not) (?:really )?know\b"
    r"|i (?:can't|cannot|couldn't|could not|(?:am|was) unable to) find|i'm unable to find"
    r"|i(?:'m| am) (?:not aware|unaware|uncertain)"
    r"|(?:it(?:'s| is) )?(?:impossible|not possible) to (?:say|tell|know|determine|answer)"
    r"|(?:there(?:'s| is) )?no way (?:to|of) (?:know|tell|determin)"
    r"|i (?:don't|do not) have (?:\w+ ){0,3}(?:information|knowledge|access|data)"
    r"|i have no (?:idea|information|way)"
    r"|(?:i(?:'m| am) )?(?:not (?:\w+ )?(?:sure|certain)|unsure)\b"
    r"|(?:i(?:'m| am)? )?(?:can't|cannot|can not|won't|unable to|not able to) (?:\w+ly )?"
    r"(?:answer|determine|be determined|say|tell|provide|help|assist|give)"
    r"|(?:there is |there's )?(?:not enough|insufficient|no) (?:information|evidence given)"
    rf"|{_SUBJECT}(?:unknown|not (?:known|mentioned|stated|specified|provided|given)) in the"
    rf"|{_SUBJECT}(?:un(?:known|clear|certain|available|answerable|determined|specified|disclosed)"
    r"|not (?:yet |publicly |been )?(?:known|mentioned|stated|specified|provided|given|applicable"
    r"|available|found|disclosed|announced|determined)|cannot be (?:answered|determined|known)"
    r"|no(?:ne| answer| data) (?:available|provided|given|found|specified)|no (?:answer|idea|data)"
    rf"|(?:insufficient|not enough) (?:data|context)|n/a|n\.a\.?|(?-i:NA)|tbd|tba|idk){_ALONE}"
    r"|the (?:\w+ )?(?:passages?|text|context|claims|facts) (?:do|does)(?: not|n't) "
    r")",
    re.I,
)
# "I don't know", "unknown" and "no information", in other widely used languages.
_OPENINGS = (
    r"(?:das |leider |das leider )?(?:weiß|weiss) ich (?:leider )?nicht|keine (?:ahnung|angabe)",
    r"ich (?:weiß|weiss) (?:es |das )?(?:leider )?nicht",
    r"ich kann (?:\w+ ){1,4}nicht (?:beantw|sagen)|(?:ich habe )?(?:dazu )?keine informationen",
    r"(?:lo siento, )?no (?:lo )?sé\b|no (?:lo se|se sabe)\b",
    r"(?:lo siento, )?no (?:tengo|hay) (?:\w+ )?(?:información|idea)",
    r"(?:désolée?, )?je (?:ne |n')?(?:le |en )?sais (?:pas|rien)|je l'ignore|aucune idée",
    r"non (?:lo )?so\b|(?:eu )?não (?:sei|tenho informa)|ik weet (?:het )?niet",
    r"(?:dat )?weet ik niet",
    r"(?:jag |jeg )?(?:vet|ved) (?:det )?(?:inte|ikke)|en tiedä|nie wiem|nevím|nem tudom|nu știu",
    r"bilmiyorum|(?:я )?не знаю|нет (?:информации|данных)|δεν (?:ξέρω|γνωρίζω)|لا أع[رل][فم]",
    r"(?:אני )?לא יודע|نمی.?دانم|मुझे (?:नहीं पता|पता नहीं|नहीं मालूम)|(?:saya )?tidak tahu",
    r"(?:tôi )?không biết|(?:ฉัน)?ไม่(?:ทราบ|รู้)|(?:잘 )?(?:모르겠|모릅니다)|알 수 없",
    r"(?:抱歉，)?我?(?:不知道|不清楚|[无無]法(?:[确確]定|回答))|[わ分]かりません|知りません",
    r"(?:unbekannt|nicht (?:bekannt|verfügbar)|desconocid[oa]|inconnue?|sconosciut[oa]"
    r"|desconhecid[oa]|onbekend|okänt|неизвестно|未知|不明(?:です)?)(?=\W*$| ?\()",
)
_FOREIGN_REFUSAL = re.compile("|".join(_OPENINGS), re.I)


def is_refusal(text: str) -> bool:
    text = text.replace("’", "'").lstrip(" *_`\"'“([")
    refusal = _REFUSAL.match(text) or _FOREIGN_REFUSAL.match(text.lstrip("¡¿「"))
    # "I Don't Know How to Love Him" is a song.
    is_title = (
        refusal
        and re.match(r" [A-Z][a-z]", text[refusal.end() :])
        and refusal[0].split()[-1].istitle()
    )
    return bool(refusal) and not is_title
