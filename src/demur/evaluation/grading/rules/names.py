"""Finding names among terms, and telling whether two name the same person, place or thing."""

from collections.abc import Sequence, Set
from itertools import dropwhile, pairwise

from demur.core.text.terms import FUNCTION_WORDS, PRONOUNS, Term, word_set

# Adding or dropping one of these names something else: Virginia, West Virginia.
DISTINGUISHING = word_set(
    "north south east west northern southern eastern western new upper lower left right inner "
    "outer vice deputy anti non half"
)
TITLES = word_set(
    "mr mrs ms miss dr doctor sir dame lord lady king queen prince princess emperor pope saint "
    "president prime minister senator governor general admiral captain colonel justice professor "
    "actor actress singer author writer poet composer director artist painter"
)
# What kind of place a name names. It may be left out, but not swapped for another.
_KINDS = word_set("river lake sea ocean gulf bay beach mount mountain island desert valley county")
_BODIES = word_set("province region empire dynasty family company corporation inc ltd limited fc")
_GENERATIONS = word_set("jr sr")
_PARTICLES = word_set("da de del della der di du la le van von bin al")
_OPTIONAL = _KINDS | _BODIES | _GENERATIONS | _PARTICLES

# One name, with any number that belongs to it, or else one word or figure.
Phrase = list[Term]


def phrases(terms: list[Term]) -> list[Phrase]:
    """The content of `terms`, with the words of each name kept together."""
    found: list[Phrase] = []
    for at, term in enumerate(terms):
        last = found[-1][-1] if found else None
        is_letter = last and term is terms[-1] and len(term.word) == 1  # vitamin a
        if last and (
            (last is terms[at - 1] and _continues(last, term))
            or (last is terms[at - 2] and _is_regnal(last, terms[at - 1], term))
        ):
            found[-1].append(term)
        elif term.is_content or _is_name_word(term) or is_letter:
            found.append([term])
    return found


def is_name(phrase: Phrase) -> bool:
    return any(_is_name_word(term) for term in phrase)


def _is_name_word(term: Term) -> bool:
    if not term.capital or term.is_figure or term.word == "i":
        return False
    # A small word's capital counts only inside a sentence: Vitamin A, Doctor Who.
    small = len(term.word) == 1 or term.word in PRONOUNS
    return term.is_content or (small and not term.opens_sentence)


def _continues(before: Term, term: Term) -> bool:
    if term.key in _GENERATIONS:
        return True
    if not term.is_joined and term.gap.strip() not in ('"', "“", "”"):
        return False
    if term.is_figure:
        return _is_name_word(before) and term.is_joined and not (term.date or term.unit)
    if before.is_figure:  # Second World War
        return before.capital and not before.opens_sentence and _is_name_word(term)
    return all(_is_name_word(one) or one.word in _PARTICLES for one in (before, term))


def _is_regnal(name: Term, article: Term, number: Term) -> bool:
    """As in "Henry the Eighth"."""
    joined = article.word == "the" and article.is_joined
    return joined and _is_name_word(name) and number.amount is not None


def same_name(gold: Phrase, said: Phrase, asked: Set[str], padding: Set[str], person: bool) -> bool:
    """Whether `said` is `gold`, perhaps shortened, or with words of `padding` at either end.

    A surname alone will do for a person, unless the question's words, `asked`, already hold it.
    """
    wanted, padded = _core(gold), _core(said)
    own = [at for at, word in enumerate(padded) if word in wanted or word not in padding]
    if not own:
        return False
    *given, last = padded[own[0] : own[-1] + 1]
    # Where markup took the space before a name, it took the one after: "byMeryl Streepin".
    stuck = last.removeprefix(wanted[-1])
    if not said[0].gap and stuck != last and (stuck in FUNCTION_WORDS or given):
        last = wanted[-1]
    if "".join(wanted) == "".join(given) + last:
        is_alike = True
    elif len(wanted) == 1:
        is_alike = person and wanted[0] in (padded[own[0]], last)
    elif wanted[-1] != last:
        return False
    elif given:
        styled = person and given[1 - len(wanted) :] == wanted[:-1]  # Reverend Sydney Smith
        is_alike = styled or _same_given_names(wanted[:-1], given)
    else:
        is_alike = person and said[0].capital and padded[0] == last and last not in asked
    return is_alike and _same_marks(gold, said, person)


def _same_marks(gold: Phrase, said: Phrase, person: bool) -> bool:
    """Whether the names agree in the small words and numbers that tell namesakes apart."""
    wanted, found = {term.key for term in gold}, {term.key for term in said}
    for marks in (_KINDS, _GENERATIONS):
        if marks & wanted and marks & found and not marks & wanted & found:
            return False
    numbers = {term.key for term in gold if term.is_figure}
    stated = {b.key for a, b in pairwise(said) if b.is_figure and not _is_citation(a, b)}
    # "Rocky II" is not Rocky, but a person's name may gain the number that the gold left out.
    if (numbers or not person) and not stated <= wanted:
        return False
    return numbers <= found and DISTINGUISHING & wanted == DISTINGUISHING & found


def _is_citation(word: Term, number: Term) -> bool:
    """Digits stuck to a long word, as in "Lisbon1", unlike those of "B12"."""
    return number.gap == "" and len(word.word) > 3


def _core(name: Phrase) -> list[str]:
    keys = [term.key for term in name if not term.is_figure]
    plain = [key for key in keys if key not in _OPTIONAL]
    core = list(dropwhile(TITLES.__contains__, plain[:-1])) + plain[-1:]
    if len(core) > 2 and core[-1] == "city":  # New York is New York City; Mexico is not Mexico City
        core.pop()
    return core or keys


def _same_given_names(gold: Sequence[str], said: Sequence[str]) -> bool:
    if "".join(name[0] for name in gold) == "".join(said):  # JK for J. K.
        return True
    if len(gold) == len(said):
        return all(map(_same_given_name, gold, said))
    if len(said) == 1:
        return any(_same_given_name(name, said[0]) for name in gold)
    # An added initial is harmless; an added name may be how a namesake is told apart.
    return len(gold) == 1 and gold[0] == said[0] and all(len(name) == 1 for name in said[1:])


def _same_given_name(one: str, other: str) -> bool:
    """Sam or S. may be Samuel, but Paul is not Paula."""
    short, long = sorted((one, other), key=len)
    return long.startswith(short) and len(long) - len(short) != 1
