"""What a policy is asked to promise."""

import math
from dataclasses import dataclass, replace

from demur.calibration.tally import Measure, checked_share
from demur.errors import InputError, setting

# A cost has a bound on any number of rows. On fewer than this, the threshold is mostly noise.
_FEWEST_FOR_A_COST = 50


@dataclass(frozen=True)
class Target:
    max_risk: float | None = None
    max_hr: float | None = None
    wrong_cost: float | None = None
    referral_cost: float | None = None
    confidence: float = 0.9

    def __post_init__(self) -> None:
        costs = [cost for cost in (self.wrong_cost, self.referral_cost) if cost is not None]
        modes = (self.max_risk is not None) + (self.max_hr is not None) + bool(costs)
        if modes != 1 or len(costs) == 1:
            raise InputError(
                f"give one target: {setting('max_risk')}, or {setting('max_hr')}, "
                f"or {setting('wrong_cost')} with {setting('referral_cost')}"
            )
        for name in ("max_risk", "max_hr"):
            if getattr(self, name) is not None:
                checked_share(setting(name), getattr(self, name))
        checked_share(setting("confidence"), self.confidence)

    @property
    def measure(self) -> Measure:
        return "risk" if self.max_hr is None else "hr"

    @property
    def limit(self) -> float | None:
        return self.max_hr if self.max_risk is None else self.max_risk

    @property
    def fewest_rows(self) -> int:
        """With fewer, the target is out of reach even if every answer is right."""
        if self.limit is None:
            return _FEWEST_FOR_A_COST
        return math.ceil(math.log(1 - self.confidence) / math.log1p(-self.limit))

    def shared_by(self, parts: int) -> "Target":
        """The target for each of several parts, so that all hold together with the confidence."""
        return self if parts == 1 else replace(self, confidence=1 - (1 - self.confidence) / parts)
