"""Whether an open answer gives one of the gold answers. The rules are in docs/grading.md."""

from collections.abc import Sequence
from itertools import pairwise

from demur.core.text.terms import ARTICLES, Term
from demur.evaluation.grading.rules.gold import Alias, QuestionTerms
from demur.evaluation.grading.rules.mentions import AnswerTerms, Mentions
from demur.evaluation.grading.rules.names import DISTINGUISHING, Part, is_name
from demur.evaluation.grading.rules.stance import clauses, list_length, pairs


def is_correct(question: str, gold: Sequence[str], answer: str) -> bool:
    """Whether `answer` asserts any one of the aliases in `gold`."""
    asked = QuestionTerms(question)
    aliases = [Alias(text, asked) for text in ([gold] if isinstance(gold, str) else gold)]
    reply = AnswerTerms(answer, asked, aliases)
    if pairs(reply.terms) == asked.pairs or _lists_guesses(reply, asked):
        return False
    # An alias that only repeats the question is noise, unless the answer does lie in the question.
    if not asked.choices and any(alias.needed for alias in aliases):
        aliases = [alias for alias in aliases if alias.needed or not alias.parts]
    return any(_gives(reply, asked, alias) for alias in aliases)


def _lists_guesses(reply: AnswerTerms, asked: QuestionTerms) -> bool:
    restated = asked.keys - reply.gold_keys
    if asked.several or any(part[0].key in restated for part in reply.parts):
        return False
    # Two items are often one answer ("Paris, France"), unless "and" parts them.
    joined = not asked.person and any(term.word == "and" for term in reply.terms)
    items = 2 if joined else 3
    return list_length(reply.terms) >= items and len(_strays(reply, asked)) >= items - 1


def _strays(reply: AnswerTerms, asked: QuestionTerms) -> list[Part]:
    """What the reply says beyond the question and the gold answers."""
    expected = asked.keys | reply.gold_keys
    return [part for part in reply.parts if part[0].key not in expected]


def _gives(reply: AnswerTerms, asked: QuestionTerms, alias: Alias) -> bool:
    if not alias.terms:  # a symbol
        symbol = alias.text.strip()
        return bool(symbol) and reply.text.strip() in (symbol, f"{symbol}.")
    if alias.needed and alias.text.casefold() == reply.text.casefold():
        return True
    mentions = Mentions(reply, asked, alias)
    if not alias.parts or alias.keys in ({"yes"}, {"no"}):
        return _states(reply, alias, mentions)
    if not alias.needed:
        return (_chooses if asked.choices else _singles_out)(reply, asked, alias, mentions)
    missing = [part for part in alias.needed if not mentions.has(part)]
    if missing:
        return _suffices(reply, asked, alias, missing)
    return not _is_elsewhere(alias, mentions)


def _states(reply: AnswerTerms, alias: Alias, mentions: Mentions) -> bool:
    """Small words ("No", "A", "The Who") turn up in any reply, so they must stand by themselves."""
    wanted = [term.key for term in alias.terms]
    for clause in clauses(reply.terms):
        lead, tail = clause[: -len(wanted)], clause[-len(wanted) :]
        alone = not lead or lead[-1].word in ("is", "was", "by")
        if alone and [term.key for term in tail] == wanted and mentions.discounted.isdisjoint(tail):
            return True
    return False


def _singles_out(
    reply: AnswerTerms, asked: QuestionTerms, alias: Alias, mentions: Mentions
) -> bool:
    """Words of the question count as the whole reply, or where they do not echo the question."""
    wanted = [term.key for part in alias.parts for term in part]
    if [term.key for part in reply.parts for term in part] == wanted:
        return True
    asserted, said = set(mentions.terms), reply.terms
    for at in range(1, len(said)):
        run, after = said[at : at + len(wanted)], said[at + len(wanted) : at + len(wanted) + 1]
        if [term.key for term in run] != wanted or not asserted.issuperset(run):
            continue
        closes = not after or after[0].opens_clause or run[0].is_figure
        if closes and (said[at - 1].key, wanted[0]) not in asked.pairs:
            return True
    return False


def _chooses(reply: AnswerTerms, asked: QuestionTerms, alias: Alias, mentions: Mentions) -> bool:
    """To "X or Y?", the reply must assert the gold and not its rival."""
    rivals = [part for part in asked.choices if any(term.key not in alias.keys for term in part)]
    # "X is smaller" does not answer "Which is larger?".
    reworded = any(
        verb.word in ("is", "was", "are", "were", "the")
        and term.word.endswith(("er", "est", "less", "least"))
        and term.key not in asked.keys
        for verb, term in pairwise(reply.terms)
    )
    if reply.is_short and (reworded or any(map(mentions.has, rivals))):
        return False
    options = {term.key for part in rivals for term in part} ^ alias.keys
    first = next((term.key for term in mentions.terms if term.key in options), None)
    return first in alias.keys and all(map(mentions.has, alias.parts))


def _is_elsewhere(alias: Alias, mentions: Mentions) -> bool:
    """Whether the reply puts the place in another region: "Paris, Texas" for "Paris, France"."""
    if not alias.region or any(map(mentions.has, alias.region)):
        return False
    return any(
        place[-1].key in alias.keys and region[0].gap == ", " and region[0].capital
        for place, region in pairwise(mentions.parts)
        if len(region[0].word) > 3  # shorter ones are abbreviations
    )


def _suffices(reply: AnswerTerms, asked: QuestionTerms, alias: Alias, missing: list[Part]) -> bool:
    """Whether a reply that lacks some parts of the gold answer still gives it."""
    present = [part for part in alias.needed if part not in missing]
    if asked.person and alias.is_list and all(len(part) > 1 for part in alias.needed):
        # Naming some of the gold's people is enough, unless the answer adds someone else.
        strangers = any(is_name(part) for part in _strays(reply, asked))
        return bool(present) and not (reply.is_short and strangers)
    if len(present) < len(missing) or any(
        is_name(part) or part[0].is_figure or part[0].word in DISTINGUISHING for part in missing
    ):
        return False
    wanted = _without_articles(alias.terms)
    if reply.is_short and (alias.is_list or len(present) == len(missing)):
        return False
    if not reply.is_short and len(alias.parts) > 2:
        return True
    said, absent = _without_articles(reply.terms), {part[0] for part in missing}
    expected = asked.keys | reply.gold_keys
    return not any(_replaces(wanted[::way], said[::way], absent, expected) for way in (1, -1))


def _replaces(wanted: list[Term], said: list[Term], absent: set[Term], expected: set[str]) -> bool:
    """Whether another word stands in an absent one's place: "carbon monoxide" for "dioxide"."""
    content = [at for at, term in enumerate(wanted) if term.is_content]
    for start, stop in pairwise(content):
        if wanted[stop] not in absent or wanted[start] in absent:
            continue
        lead = [term.root for term in wanted[start:stop]]
        uses = [said[at : at + len(lead) + 1] for at, t in enumerate(said) if t.root == lead[0]]
        if uses and all(
            [term.root for term in use[:-1]] == lead
            and use[-1].is_content
            and use[-1].key not in expected
            for use in uses
        ):
            return True
    return False


def _without_articles(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.word not in ARTICLES]
