"""Noticing that a model rates nearly everything alike, so that the paper's gate cannot work."""

from collections import Counter
from collections.abc import Sequence

_SHARE = 0.9
_HIGH = 0.9


def saturation_warning(model: str, ratings: Sequence[float], *, gives_logprobs: bool) -> str | None:
    if not ratings:
        return None
    high = sum(rating >= _HIGH for rating in ratings)
    ((usual, alike),) = Counter(ratings).most_common(1)
    if max(high, alike) < _SHARE * len(ratings):
        return None
    rated = f"{alike} of {len(ratings)} claims {usual * 100:g}"
    if alike < _SHARE * len(ratings):
        rated = f"{high} of {len(ratings)} claims {_HIGH * 100:g} or more"
    better = "direct-tokens, or agreement" if gives_logprobs else "agreement"
    return (
        f"stated confidence is saturated: {model} rated {rated}, "
        f"which says little about right and wrong; try --signal {better}"
    )
