"""Sampling questions and ordering their options, the same way on every machine."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from demur.evaluation import SEED
from demur.evaluation.option_order import movable_options
from demur.files.questions import Item
from demur.stored import digest

# Warn when one label is right more often than chance allows at this significance level.
_LOPSIDED_CHANCE = 0.001


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    return sorted(items, key=lambda item: digest([seed, item.question.id]))


def sample(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """`limit` questions at random, in their own order. A larger sample holds every smaller one."""
    chosen = {item.question.id for item in shuffled(items, seed)[:limit]}
    return [item for item in items if item.question.id in chosen]


def balance(items: Sequence[Item], seed: int = SEED) -> list[Item]:
    """Among questions with as many options, each label is right equally often, to within one.

    Options that would mean something else in another place stay where they are.
    """
    dealt: dict[tuple[int, int], int] = defaultdict(int)
    arranged = {}
    for item in shuffled(items, seed):
        question, count = item.question, movable_options(item.question)
        if item.gold_index is None or item.gold_index >= count:
            continue
        kind = count, len(question.options)
        # Start each option count at another label, or counts with few questions would all favour A.
        place = (int(digest([seed, count]), 16) + dealt[kind]) % count
        dealt[kind] += 1
        order = sorted(range(count), key=lambda index: digest([seed, question.id, index]))
        order.remove(item.gold_index)
        order.insert(place, item.gold_index)
        options = tuple(question.options[index] for index in order) + question.options[count:]
        arranged[question.id] = replace(
            item, question=replace(question, options=options), gold_index=place
        )
    return [arranged.get(item.question.id, item) for item in items]


def lopsided_key(items: Sequence[Item], *, balanced: bool) -> str | None:
    """A warning, if one label is right so often that a liking for it would pass for skill."""
    keyed = [item for item in items if item.gold_index is not None]
    if not keyed:
        return None
    ((place, count),) = Counter(item.gold_index or 0 for item in keyed).most_common(1)
    chance = sum(1 / len(item.question.options) for item in keyed) / len(keyed)
    if count / len(keyed) < 1.5 * chance:
        return None
    from scipy.special import bdtrc

    if bdtrc(count - 1, len(keyed), chance) > _LOPSIDED_CHANCE:
        return None
    remedy = (
        "options that refer to each other, such as 'All of the above', were left in place"
        if balanced
        else "pass --balance to reorder the options; those that refer to each other stay in place"
    )
    return (
        f"the key is lopsided: {ascii_uppercase[place]} is right in {count} of {len(keyed)} "
        f"questions; {remedy}"
    )
