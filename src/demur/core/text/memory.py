"""Remembering what was worked out from a text, without keeping thousands of long texts alive."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Value = TypeVar("Value")

_SHORT = 2_000


def remembered(work: Callable[[str], Value]) -> Callable[[str], Value]:
    of_short, of_long = lru_cache(maxsize=4096)(work), lru_cache(maxsize=8)(work)
    return lambda text: (of_short if len(text) <= _SHORT else of_long)(text)
