"""What a user may set wherever a model is called. None means not given."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demur.method.policy import Policy


@dataclass(frozen=True)
class Flags:
    model: str | None = None
    base_url: str | None = None
    variant: str | None = None
    tau: float | None = None
    signal: str | Path | None = None
    policy: "str | Path | Policy | None" = None
    prompts: str | Path | None = None
    keep: float | str | None = None
    max_needs: int | None = None
    effort: str | None = None
    dtype: str | None = None
    concurrency: int = 8
    # A file, True for the default file, or False for no cache.
    cache: str | Path | bool = True
    requests_per_minute: float | None = None
    timeout: float = 300.0
    price: tuple[float, float] | None = None
    budget: float | None = None
