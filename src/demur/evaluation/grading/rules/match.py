"""Whether an open answer gives one of the gold answers. See docs/reference/grading.md."""

from collections.abc import Sequence
from itertools import pairwise

from demur.core.text.figures import read
from demur.core.text.terms import ARTICLES, Term
from demur.evaluation.grading.rules.accents import with_other_words_apart
from demur.evaluation.grading.rules.gold import Alias, QuestionTerms
from demur.evaluation.grading.rules.mentions import AnswerTerms, Mentions
from demur.evaluation.grading.rules.names import DISTINGUISHING, Phrase, is_name
from demur.evaluation.grading.rules.stance import clauses, list_length, pairs

# Each gold word is sought in the whole answer, so the time grows with the product of their numbers.
MAX_PAIRS_OF_WORDS = 1_000_000


def is_correct(question: str, gold: Sequence[str], answer: str) -> bool | None:
    """Whether `answer` asserts any one of the aliases in `gold`. None if they are too long."""
    asked = QuestionTerms(question)
    texts = [gold] if isinstance(gold, str) else dict.fromkeys(gold)
    aliases = [Alias(text, asked) for text in texts]
    answer = with_other_words_apart(question, texts, answer)
    said = read(answer)
    if len(said) * sum(len(alias.terms) for alias in aliases) > MAX_PAIRS_OF_WORDS:
        return None
    reply = AnswerTerms(answer, said, asked, aliases)
    if pairs(reply.terms) == asked.pairs or _lists_guesses(reply, asked):
        return False
    # An alias that only repeats the question is noise, unless the answer does lie in the question.
    if not asked.choices and any(alias.needed for alias in aliases):
        aliases = [alias for alias in aliases if alias.needed or not alias.phrases]
    return any(_gives(reply, asked, alias) for alias in aliases)


def _lists_guesses(reply: AnswerTerms, asked: QuestionTerms) -> bool:
    restated = asked.keys - reply.gold_keys
    if asked.several or any(phrase[0].key in restated for phrase in reply.phrases):
        return False
    # Two items are often one answer ("Paris, France"), unless "and" parts them.
    joined = not asked.person and any(term.word == "and" for term in reply.terms)
    items = 2 if joined else 3
    return list_length(reply.terms) >= items and len(reply.strays) >= items - 1


def _gives(reply: AnswerTerms, asked: QuestionTerms, alias: Alias) -> bool:
    if not alias.terms:  # a symbol
        symbol = alias.text.strip()
        return bool(symbol) and reply.text.strip() in (symbol, f"{symbol}.")
    if alias.needed and alias.text.casefold() == reply.text.casefold():
        return True
    mentions = Mentions(reply, asked, alias)
    if not alias.phrases or alias.keys in ({"yes"}, {"no"}):
        return _states(reply, alias, mentions)
    if not alias.needed:
        return (_chooses if asked.choices else _singles_out)(reply, asked, alias, mentions)
    missing = [phrase for phrase in alias.needed if not mentions.has(phrase)]
    if missing:
        return _suffices(reply, asked, alias, missing)
    return not _is_elsewhere(alias, mentions)


def _states(reply: AnswerTerms, alias: Alias, mentions: Mentions) -> bool:
    """Small words ("No", "A", "The Who") turn up in any reply, so they must stand by themselves."""
    ends = {clause[-1]: clause for clause in clauses(reply.terms)}
    for start, stop in reply.places(alias.terms):
        said = reply.terms[start:stop]
        if said[0] not in (clause := ends.get(said[-1], [])):
            continue
        alone = clause[0] is said[0] or reply.terms[start - 1].word in ("is", "was", "by")
        if alone and mentions.discounted.isdisjoint(said):
            return True
    return False


def _singles_out(
    reply: AnswerTerms, asked: QuestionTerms, alias: Alias, mentions: Mentions
) -> bool:
    """Words of the question count as the whole reply, or where they do not echo the question."""
    wanted, said = [term for phrase in alias.phrases for term in phrase], reply.terms
    if [term.key for phrase in reply.phrases for term in phrase] == [term.key for term in wanted]:
        return True
    asserted = set(mentions.terms)
    for start, stop in reply.places(wanted):
        closes = stop == len(said) or said[stop].opens_clause or said[start].is_figure
        is_new = start > 0 and (said[start - 1].key, wanted[0].key) not in asked.pairs
        if closes and is_new and asserted.issuperset(said[start:stop]):
            return True
    return False


def _chooses(reply: AnswerTerms, asked: QuestionTerms, alias: Alias, mentions: Mentions) -> bool:
    """To "X or Y?", the reply must assert the gold and not its rival."""
    rivals = [
        phrase for phrase in asked.choices if any(term.key not in alias.keys for term in phrase)
    ]
    # "X is smaller" does not answer "Which is larger?".
    reworded = reply.is_short and any(
        verb.word in ("is", "was", "are", "were", "the")
        and term.word.endswith(("er", "est", "less", "least"))
        and term.key not in asked.keys
        for verb, term in pairwise(reply.terms)
    )
    if reworded or (reply.is_short and any(map(mentions.has, rivals))):
        return False
    options = {term.key for phrase in rivals for term in phrase} ^ alias.keys
    first = next((term.key for term in mentions.terms if term.key in options), None)
    return first in alias.keys and all(map(mentions.has, alias.phrases))


def _is_elsewhere(alias: Alias, mentions: Mentions) -> bool:
    """Whether the reply puts the place in another region: "Paris, Texas" for "Paris, France"."""
    if not alias.region or any(map(mentions.has, alias.region)):
        return False
    return any(
        place[-1].key in alias.keys and region[0].gap == ", " and region[0].capital
        for place, region in pairwise(mentions.phrases)
        if len(region[0].word) > 3  # shorter ones are abbreviations
    )


def _suffices(
    reply: AnswerTerms, asked: QuestionTerms, alias: Alias, missing: list[Phrase]
) -> bool:
    """Whether a reply that lacks some phrases of the gold answer still gives it."""
    present = len(alias.needed) - len(missing)
    if asked.person and alias.is_list and all(len(phrase) > 1 for phrase in alias.needed):
        # Naming some of the gold's people is enough, unless the answer adds someone else.
        return bool(present) and not (reply.is_short and any(map(is_name, reply.strays)))
    if present < len(missing) or any(
        is_name(phrase) or phrase[0].is_figure or phrase[0].word in DISTINGUISHING
        for phrase in missing
    ):
        return False
    if reply.is_short and (alias.is_list or present == len(missing)):
        return False
    if not reply.is_short and len(alias.phrases) > 2:
        return True
    return not _replaces(reply, alias, {phrase[0] for phrase in missing})


def _replaces(reply: AnswerTerms, alias: Alias, absent: set[Term]) -> bool:
    """Whether another word stands in an absent one's place: "carbon monoxide" for "dioxide"."""
    for way in (1, -1):
        wanted = [term for term in alias.terms[::way] if term.word not in ARTICLES]
        said = [term for term in reply.terms[::way] if term.word not in ARTICLES]
        roots = [term.root for term in said]
        for start, stop in pairwise(at for at, term in enumerate(wanted) if term.is_content):
            if wanted[start] in absent or wanted[stop] not in absent:
                continue
            # Each use of the word before must go on as the gold does, and then to another word.
            lead = [term.root for term in wanted[start:stop]]
            ends = [at + len(lead) for at, root in enumerate(roots) if root == lead[0]]
            if ends and all(
                end < len(said)
                and roots[end - len(lead) : end] == lead
                and said[end].is_content
                and said[end].key not in reply.expected
                for end in ends
            ):
                return True
    return False
