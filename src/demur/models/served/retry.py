"""When to try a call again, when to give it up, and when to give up on the service."""

import math
import random
import time
from collections import Counter
from dataclasses import dataclass, field

from demur.models.served.faults import FATAL, Fault, Problem

# About 11 s of waiting in all, and never over 15 s.
_ATTEMPTS = 9
# An empty reply is billed, and often comes back the same.
_ATTEMPTS_WHEN_EMPTY = 5
_SECONDS_TO_FIRST_CONTACT = 2.0
_LOST_CALLS_BEFORE_STOP = 10
_FAILURES = (Problem.OVERLOADED, Problem.BROKEN, Problem.LATE)


@dataclass
class Tries:
    """One call's attempts so far."""

    seconds_left: float
    sent_at: float = 0.0
    faults: Counter[Problem] = field(default_factory=Counter)
    last_fault: Fault | None = None
    # When the first attempt that failed was sent, and when it failed.
    failing_since: float = math.inf
    first_fault_at: float = math.inf


class Health:
    """What all calls together have seen of the service."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.was_up = False
        self._last_good_send = 0.0
        self._lost_calls = 0
        self._losing_since = math.inf

    def replied(self, tries: Tries) -> None:
        self.was_up, self._lost_calls, self._losing_since = True, 0, math.inf
        self._last_good_send = max(self._last_good_send, tries.sent_at)

    def stopped(self) -> None:
        """Until the service is back, calls learn quickly that it is not."""
        self.was_up, self._lost_calls, self._losing_since = False, 0, math.inf

    def wait_after(self, fault: Fault, tries: Tries) -> float | None:
        """Seconds to wait before the next attempt, or None if there is to be none."""
        tries.faults[fault.problem] += 1
        tries.last_fault = fault
        tries.failing_since = min(tries.failing_since, tries.sent_at)
        tries.first_fault_at = min(tries.first_fault_at, time.monotonic())
        if not self._is_worth_retrying(fault.problem, tries):
            return None
        if fault.wait:
            wait = fault.wait + min(fault.wait, 5.0) * random.uniform(0, 0.2)
        else:
            first, longest = (0.5, 20.0) if fault.problem is Problem.THROTTLED else (0.1, 4.0)
            backoff = min(longest, first * 2.0 ** min(tries.faults[fault.problem] - 1, 10))
            wait = backoff * random.uniform(0.5, 1)
        return wait if wait < tries.seconds_left else None

    def is_down_after_losing(self, fault: Fault, tries: Tries) -> bool:
        """Note a call that is given up, and say whether the others should be too."""
        if fault.problem is Problem.UNREACHABLE:
            return self._is_outage(tries)
        if fault.problem is Problem.THROTTLED:
            if (fault.wait or 0) > self._timeout or self._is_shut_out(tries):
                return True
        elif fault.problem not in _FAILURES:
            return fault.problem in FATAL
        self._lost_calls += 1
        self._losing_since = min(self._losing_since, tries.failing_since)
        has_lasted = time.monotonic() - self._losing_since >= self._timeout
        return self._lost_calls >= _LOST_CALLS_BEFORE_STOP and (has_lasted or not self.was_up)

    def _is_worth_retrying(self, problem: Problem, tries: Tries) -> bool:
        match problem:
            case Problem.EMPTY:
                return tries.faults[problem] < _ATTEMPTS_WHEN_EMPTY
            case Problem.THROTTLED:
                return not self._is_shut_out(tries)
            case Problem.UNREACHABLE:
                return self.was_up or _seconds_failing(tries) < _SECONDS_TO_FIRST_CONTACT
            case Problem.OVERLOADED if self.was_up and self._is_outage(tries):
                return True
        return problem in _FAILURES and sum(tries.faults[one] for one in _FAILURES) < _ATTEMPTS

    def _is_outage(self, tries: Tries) -> bool:
        """Whether nothing has got through since this call began to fail."""
        return self._last_good_send < tries.first_fault_at

    def _is_shut_out(self, tries: Tries) -> bool:
        return self._is_outage(tries) and _seconds_failing(tries) >= self._timeout


def _seconds_failing(tries: Tries) -> float:
    return time.monotonic() - tries.failing_since
