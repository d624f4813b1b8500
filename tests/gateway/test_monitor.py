import numpy as np
import pytest
from scipy.stats import binom

from demur.desk.monitor import AuditCounts, counts_of, estimate, first_break, tallies
from demur.gate.policy import Evidence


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
    assert first_break(tallies(good), promise()) is None
    running = tallies(good + [(True, n % 2 == 0) for n in range(50)])
    assert estimate(counts_of(running[-1]), promise()).high < 0.1
    proof = first_break(running, promise())
    assert proof.start == proof.began == 2000 < proof.end < 2050


@pytest.mark.parametrize("measure", ["risk", "hr", "cost"])
def test_a_break_is_found_at_the_first_mark_where_any_restarted_interval_shows_it(measure):
    costs = {"wrong_cost": 1, "referral_cost": 0.1} if measure == "cost" else {}
    evidence, rng, ends = promise(measure, 0.1, **costs), np.random.default_rng(3), []
    for late_risk in (0.05, 0.3, 0.7):
        risks = np.repeat([0.05, late_risk, 0], [60, 70, 20])
        running = tallies([(rng.random() < 0.9, rng.random() < risk) for risk in risks])

        def shows(end, running=running):
            for restart, start in enumerate(range(0, end, 50)):
                error = 0.01 / (restart * (restart + 1)) if restart else 0.05
                found = estimate(counts_of(running[end] - running[start]), evidence, error)
                if found and found.low > 0.1:
                    return True
            return False

        proof = first_break(running, evidence)
        ends.append(proof and proof.end)
        assert ends[-1] == next(filter(shows, range(1, len(running))), None)
    assert ends[0] is None
    assert ends[-1]


def test_each_promise_is_held_to_its_own_measure():
    audit = [(True, True)] * 10 + [(True, False)] * 40 + [(False, True)] * 50
    tally = counts_of(tallies(audit)[-1])
    cost = promise("cost", 1.0, wrong_cost=10, referral_cost=1)
    for evidence, value in ((None, 0.2), (promise(), 0.2), (promise("hr"), 0.1), (cost, 1.5)):
        found = estimate(tally, evidence)
        assert found.low < found.value == value < found.high
    assert estimate(AuditCounts(5, 0, 0), promise()) is None
