"""When to try a call again, when to give it up, and when to give up on the service."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

from demur.models.faults import Fault, Kind

# About 11 s of waiting in all, and never over 15 s.
_ATTEMPTS = 9
# An empty reply is billed, and often comes back the same.
_ATTEMPTS_WHEN_EMPTY = 5
_SECONDS_TO_FIRST_CONTACT = 2.0
_LOST_CALLS_BEFORE_STOP = 10


@dataclass
class Tries:
    """One call's attempts so far."""

    seconds_left: float
    faults: Counter[Kind] = field(default_factory=Counter)
    replies_at_first_fault: int = 0
    last_fault: Fault | None = None


class Health:
    """What all calls together have seen of the service."""

    def __init__(self, timeout: float, concurrency: int) -> None:
        self._timeout, self._concurrency = timeout, concurrency
        self.was_up = False
        self._replies = 0
        self._failing_since: float | None = None
        self._lost_calls = 0

    def replied(self) -> None:
        self.stopped()
        self.was_up = True
        self._replies += 1

    def stopped(self) -> None:
        """Until the service is back, calls learn quickly that it is not."""
        self.was_up, self._failing_since, self._lost_calls = False, None, 0

    def wait_after(self, fault: Fault, tries: Tries) -> float | None:
        """Seconds to wait before the next attempt, or None if there is to be none."""
        if not tries.faults:
            tries.replies_at_first_fault = self._replies
        tries.faults[fault.kind] += 1
        tries.last_fault = fault
        if not self._is_worth_retrying(fault.kind, tries):
            return None
        first, longest = (0.5, 20.0) if fault.kind is Kind.THROTTLED else (0.1, 4.0)
        backoff = min(longest, first * 2.0 ** min(tries.faults[fault.kind] - 1, 10))
        wait = backoff * random.uniform(0.5, 1)
        if fault.wait:
            wait = fault.wait + min(fault.wait, 5.0) * random.uniform(0, 0.2)
        return wait if wait < tries.seconds_left else None

    def is_down_after_losing(self, fault: Fault) -> bool:
        """Note a call that is given up, and say whether the others should be too."""
        if fault.kind is Kind.FATAL:
            return True
        if fault.kind is Kind.UNREACHABLE:
            return True
        if fault.kind is Kind.THROTTLED and (fault.wait or 0) > self._timeout:
            return True
        if fault.kind not in (Kind.THROTTLED, Kind.OVERLOADED, Kind.BROKEN):
            return False
        self._lost_calls += 1
        out_of_patience = self._seconds_failing() >= self._timeout or not self.was_up
        return out_of_patience and self._lost_calls >= _LOST_CALLS_BEFORE_STOP

    def _is_worth_retrying(self, kind: Kind, tries: Tries) -> bool:
        if kind is Kind.EMPTY:
            return tries.faults[kind] < _ATTEMPTS_WHEN_EMPTY
        if kind not in (Kind.THROTTLED, Kind.UNREACHABLE, Kind.OVERLOADED, Kind.BROKEN):
            return False
        failing = self._seconds_failing()
        if kind is Kind.UNREACHABLE:
            return self.was_up or failing < _SECONDS_TO_FIRST_CONTACT
        # In an outage only the calls already in flight get through. More means this call is at fault.
        in_outage = self.was_up and self._replies - tries.replies_at_first_fault < self._concurrency
        if kind is Kind.THROTTLED or (kind is Kind.OVERLOADED and in_outage):
            return True
        return tries.faults[Kind.OVERLOADED] + tries.faults[Kind.BROKEN] < _ATTEMPTS

    def _seconds_failing(self) -> float:
        if self._failing_since is None:
            self._failing_since = time.monotonic()
        return time.monotonic() - self._failing_since
