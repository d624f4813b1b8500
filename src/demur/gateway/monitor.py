"""Whether a promise still holds and whether scores have moved, safe to look at at any time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from demur.gate.policy import Evidence

# Each is the chance of even one false alarm in the whole life of a ledger.
INTERVAL_ERROR = 0.05
_LATE_BREAK_ERROR = 0.01
_DRIFT_ERROR = 0.05
# A break after a long good stretch would take as long to show in the whole count, so the count
# also starts afresh this often.
_RESTART_EVERY = 50
WINDOW = 200
_NEAR_ZERO = 1e-12


@dataclass(frozen=True)
class AuditCounts:
    questions: int = 0
    answered: int = 0
    wrong: int = 0

    def since(self, earlier: "AuditCounts") -> "AuditCounts":
        return AuditCounts(
            self.questions - earlier.questions,
            self.answered - earlier.answered,
            self.wrong - earlier.wrong,
        )


@dataclass(frozen=True)
class AuditEstimate:
    value: float
    low: float
    high: float


def tallies(audit: Sequence[tuple[bool, bool]]) -> list[AuditCounts]:
    """Running counts of (answered, wrong) pairs, from none of them to all."""
    running = [AuditCounts()]
    for answered, wrong in audit:
        last = running[-1]
        running.append(
            AuditCounts(
                last.questions + 1, last.answered + answered, last.wrong + (answered and wrong)
            )
        )
    return running


def estimate(
    tally: AuditCounts, promise: Evidence | None, error: float = INTERVAL_ERROR
) -> AuditEstimate | None:
    """The quantity that `promise` bounds, or the risk among answers where there is none."""
    measure = promise.measure if promise else "risk"
    trials = tally.answered if measure == "risk" else tally.questions
    if not trials:
        return None
    terms = [(1.0, tally.wrong)]
    if promise and measure == "cost":
        referred = tally.questions - tally.answered
        terms = [(promise.wrong_cost or 0.0, tally.wrong), (promise.referral_cost or 0.0, referred)]
    each = error / len(terms)
    return AuditEstimate(
        sum(weight * count / trials for weight, count in terms),
        sum(weight * _lowest(count, trials, each) for weight, count in terms),
        sum(weight * (1 - _lowest(trials - count, trials, each)) for weight, count in terms),
    )


def broken_over(running: list[AuditCounts], promise: Evidence) -> AuditCounts | None:
    """The longest latest stretch of the audit that proves the promise broken, if one does."""
    for restart, start in enumerate(running[::_RESTART_EVERY]):
        stretch = running[-1].since(start)
        error = _share(_LATE_BREAK_ERROR, restart) if restart else INTERVAL_ERROR
        found = estimate(stretch, promise, error)
        if found and found.low > promise.bound:
            return stretch
    return None


def scores_differ(first: Sequence[float], latest: Sequence[float], window: int) -> bool:
    """Whether the scores of the window with this number, from 2 on, are unlike the first's."""
    from scipy.stats import ks_2samp

    return bool(ks_2samp(first, latest).pvalue < _share(_DRIFT_ERROR / 2, window - 1))


def coverage_differs(answered: int, promise: Evidence, window: int) -> bool:
    """Whether a window, numbered from 1, has a coverage unlike that at calibration."""
    from scipy.stats import fisher_exact

    then = [promise.answered, promise.questions - promise.answered]
    chance = fisher_exact([[answered, WINDOW - answered], then]).pvalue
    return bool(chance < _share(_DRIFT_ERROR / 2, window))


def _share(error: float, test: int) -> float:
    """The part of `error` for one of endlessly many tests. The parts add up to `error`."""
    return error / (test * (test + 1))


def _lowest(count: int, trials: int, error: float) -> float:
    """The lower end of Robbins's confidence sequence for a rate, with Jeffreys's prior.

    At the true rate the mixture's likelihood ratio is a martingale, so by Ville's inequality it
    ever reaches 1 / `error` with a chance of `error` at most.
    """
    from scipy.optimize import brentq
    from scipy.special import betaln, xlog1py

    rest = trials - count
    allowed = betaln(count + 0.5, rest + 0.5) - betaln(0.5, 0.5) + math.log(error)

    def room(rate: float) -> float:
        return float(count * math.log(rate) + xlog1py(rest, -rate) - allowed)

    return 0.0 if room(_NEAR_ZERO) >= 0 else float(brentq(room, _NEAR_ZERO, count / trials))
