"""Answers to one question rise and fall together, so they cannot each count as a draw."""

from collections.abc import Iterable

from demur.evaluation.runs.folder import Example
from demur.stored import digest


def one_of_each_question(examples: Iterable[Example]) -> list[Example]:
    """One answer for each question and for each group, picked by a hash that sees no label."""
    examples = list(examples)
    seen: set[tuple[str, str]] = set()
    picked = set()
    for example in sorted(examples, key=lambda one: digest([one.id, one.question.fingerprint])):
        keys = {("question", example.question.fingerprint)}
        keys |= {("group", example.group)} if example.group else set()
        if seen.isdisjoint(keys):
            picked.add(example.id)
        seen |= keys
    return [example for example in examples if example.id in picked]
