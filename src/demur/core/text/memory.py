"""Remembering what was worked out from a text, without keeping thousands of long texts alive."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_SHORT = 2_000


def remembered(work: Callable[[str], Value]) -> Callable[[str], Value]:
    of_short, of_long = lru_cache(maxsize=4096)(work), lru_cache(maxsize=8)(work)
    return lambda text: (of_short if len(text) <= _SHORT else of_long)(text)


class kept_property(Generic[Value]):
    """Python 3.11's `cached_property` has one lock for all instances, so a long text would hold up
    the short ones."""

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self._work = work

    def __get__(self, instance: object, owner: type) -> Value:
        value = vars(instance)[self._work.__name__] = self._work(instance)
        return value
