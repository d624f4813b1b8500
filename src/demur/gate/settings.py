"""What a user may set wherever a model is called, as arguments or as flags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.errors import InputError, setting

if TYPE_CHECKING:
    from demur.gate.policy import Policy
    from demur.models.own.naming import Named

MAX_TOP_K = 50
FOR_SOURCES = ("docs", "retriever", "search", "top_k", "style")


@dataclass(frozen=True)
class Settings:
    """None means not given."""

    # Each is `provider:name`, a function, a pydantic-ai model, or a `Named` one.
    model: object = None
    verifier: object = None
    base_url: str | None = None
    variant: str | None = None
    verifier_base_url: str | None = None
    # Two names for one setting. Both are kept, so that an error names the one that was used.
    threshold: float | None = None
    tau: float | None = None
    signal: "str | Path | Named | Callable[..., Any] | None" = None
    signals: "Sequence[Named | Callable[..., Any]]" = ()
    policy: "str | Path | Policy | None" = None
    prompts: str | Path | None = None
    keep: float | str | None = None
    max_needs: int | None = None
    trim: bool = False
    docs: str | Path | None = None
    # A URL, a function, or a `Named` one.
    retriever: object = None
    search: str | None = None
    top_k: int | None = None
    style: str | None = None
    effort: str | None = None
    dtype: str | None = None
    concurrency: int = 8
    # A file, True for the default file, or False for no cache.
    cache: str | Path | bool = True
    refresh: bool = False
    requests_per_minute: float | None = None
    timeout: float = 300.0
    price: tuple[float, float] | None = None
    budget: float | None = None
    # Whether a gateway serves the gate, and whether that guards an app whose model is `model`.
    serves: bool = False
    guards: bool = False

    def __post_init__(self) -> None:
        if None not in (self.threshold, self.tau) and self.threshold != self.tau:
            raise InputError(
                f"{setting('threshold')} and {setting('tau')} are one setting; give one"
            )
        if self.given_threshold is not None:
            check_threshold(self.given_threshold, self.threshold_name)
        self._check_sources()

    def _check_sources(self) -> None:
        if not isinstance(self.docs, str | Path | None):
            raise InputError(f"{setting('docs')} takes one folder's path")
        if self.retriever is not None and (own := self.given("docs", "search")):
            raise InputError(f"{setting('retriever')} does its own search; leave out {own}")
        if self.style not in (None, "short", "full"):
            raise InputError(f"{setting('style')} is {self.style!r}; give short or full")
        if self.top_k is not None and self.top_k not in range(1, MAX_TOP_K + 1):
            raise InputError(f"{setting('top_k')} is {self.top_k}; give 1 to {MAX_TOP_K}")

    def given(self, *names: str) -> str | None:
        """The first of these settings that was given, as its user writes it."""
        found = (name for name in names if getattr(self, name) not in (None, (), []))
        return next(map(setting, found), None)

    @property
    def searches(self) -> bool:
        return self.docs is not None or self.retriever is not None

    @property
    def given_threshold(self) -> float | None:
        return self.tau if self.threshold is None else self.threshold

    @property
    def threshold_name(self) -> str:
        return "threshold" if self.tau is None else "tau"


def check_threshold(value: float, name: str = "threshold") -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{setting(name)} is {value}; give a threshold from 0 to 1, such as 0.9")
    return value
