"""What a policy is asked to promise."""

import math
from dataclasses import dataclass, replace
from numbers import Real

from demur.calibration.tally import Measure, checked_share
from demur.errors import DemurError, InputError, setting
from demur.gate.policy import Evidence

# A cost has a bound on any number of rows. On fewer than this, the threshold is mostly noise.
_FEWEST_FOR_A_COST = 50


class OutOfReach(DemurError):
    """No threshold can be certified for the target, on these labels.

    `best_risk` is the lowest target that another try on them would certify, and `more_labels` about
    how many labels of fresh questions would give an even chance of yours. Either may be None.

    >>> try:
    ...     calibrate([0.9] * 20, [True] * 20, max_risk=0.01)
    ... except OutOfReach as error:
    ...     error.best_risk > 0.01
    True
    """

    def __init__(
        self, message: str, best_risk: float | None = None, more_labels: int | None = None
    ) -> None:
        super().__init__(message)
        self.best_risk = best_risk
        self.more_labels = more_labels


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
        for name in ("wrong_cost", "referral_cost") if costs else ():
            if not isinstance(cost := getattr(self, name), Real) or not 0 <= float(cost) < math.inf:
                raise InputError(f"{setting(name)} is {cost!r}; give a finite number, 0 or more")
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

    @property
    def asked(self) -> dict[str, float]:
        """All of it but the confidence."""
        given = {name: one for name, one in vars(self).items() if name != "confidence"}
        return {name: float(one) for name, one in given.items() if one is not None}

    @classmethod
    def of(cls, evidence: Evidence) -> "Target":
        """The one that a policy was made for."""
        limits = (evidence.bound if evidence.measure == one else None for one in ("risk", "hr"))
        max_risk, max_hr = limits
        costs = evidence.wrong_cost, evidence.referral_cost
        return cls(max_risk, max_hr, *costs, evidence.confidence)

    def with_share(self, share: float) -> "Target":
        """For one of several tests that are to hold together: it gets this share of the chance of
        a false promise."""
        return replace(self, confidence=1 - (1 - self.confidence) * share)
