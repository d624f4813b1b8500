import numpy as np
import pytest
from scipy.stats import binom

from demur.gate.policy import Evidence
from demur.gateway.monitor import AuditCounts, broken_over, estimate, tallies


def promise(measure="risk", bound=0.1, **costs):
    counts = {"questions": 10, "answered": 5, "wrong": 0}
    return Evidence(measure=measure, bound=bound, confidence=0.9, graded_by="", **counts, **costs)


@pytest.mark.parametrize("risk", [0.02, 0.1, 0.5])
def test_an_interval_watched_after_every_mark_seldom_ever_misses(risk):
    """The exact chance, by following every count of wrong answers that has not yet missed."""
    alive = np.array([1.0])
    for answers in range(1, 201):
        alive = np.convolve(alive, binom.pmf([0, 1], 1, risk))
        for counts in (np.flatnonzero(alive), np.flatnonzero(alive)[::-1]):
            for wrong in counts:
                found = estimate(AuditCounts(answers, answers, int(wrong)), None)
                if found.low <= risk <= found.high:
                    break
                alive[wrong] = 0
    assert 0.002 < 1 - alive.sum() < 0.05


def test_a_break_after_a_long_good_stretch_shows_before_the_whole_count_does():
    good = [(True, n % 20 == 0) for n in range(2000)]
    assert broken_over(tallies(good), promise()) is None
    running = tallies(good + [(True, n % 2 == 0) for n in range(50)])
    assert estimate(running[-1], promise()).high < 0.1
    assert broken_over(running, promise()) == AuditCounts(50, 50, 25)


def test_each_promise_is_held_to_its_own_measure():
    tally = tallies([(True, True)] * 10 + [(True, False)] * 40 + [(False, True)] * 50)[-1]
    cost = promise("cost", 1.0, wrong_cost=10, referral_cost=1)
    for evidence, value in ((None, 0.2), (promise(), 0.2), (promise("hr"), 0.1), (cost, 1.5)):
        found = estimate(tally, evidence)
        assert found.low < found.value == value < found.high
    assert estimate(AuditCounts(5, 0, 0), promise()) is None
