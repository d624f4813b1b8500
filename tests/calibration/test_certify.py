from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binomtest

from demur import OutOfReach, calibrate
from demur.calibration.shares import LATER_TARGETS
from demur.calibration.tally import Certificate, upper_bound
from demur.calibration.target import Target
from demur.calibration.walks import plan_walks
from demur.errors import InputError
from tests.support.certifying import certify, cheapest

MEASURES = ["risk", "hr"]


def blocks(*levels):
    """Scores and labels from (score, right answers, wrong answers)."""
    scores = [score for score, right, wrong in levels for _ in range(right + wrong)]
    correct = [row < right for _, right, wrong in levels for row in range(right + wrong)]
    return scores, correct


def random_sample(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(30, 400)
    scores = rng.random(size).round(rng.integers(1, 4))
    correct = rng.random(size) < 0.4 + 0.6 * scores
    scores[rng.random(size) < 0.1] = np.nan
    return scores, correct


def refusal(sample, max_risk, measure="risk"):
    with pytest.raises(OutOfReach) as refused:
        calibrate(*sample, **{f"max_{measure}": max_risk})
    return refused.value


def test_the_threshold_is_the_lowest_score_that_passes_and_ties_stay_together():
    sample = blocks((1, 3, 1), (0.95, 190, 6), (0.9, 90, 10), (0.5, 50, 50))
    assert certify(*sample, max_risk=0.1) == Certificate(0.9, 400, 300, 17)
    assert certify(*sample, max_risk=Fraction(1, 10)) == Certificate(0.9, 400, 300, 17)


@pytest.mark.parametrize("measure", MEASURES)
def test_five_percent_takes_45_flawless_answers(measure):
    # 0.95 ** 45 is the first power below 0.1.
    assert certify(*blocks((1, 44, 0)), max_risk=0.05, measure=measure) is None
    assert certify(*blocks((1, 45, 0)), max_risk=0.05, measure=measure) == Certificate(1, 45, 45, 0)
    # A first try is tested at 0.09.
    assert refusal(blocks((1, 5, 0)), 0.05, measure).more_labels == 47


def test_a_veto_counts_as_a_question_and_never_as_an_answer():
    scores, correct = blocks((0.9, 80, 20))
    scores, correct = scores + [None, np.nan] * 200, correct + [None, False] * 200
    assert certify(scores, correct, max_risk=0.1) is None
    assert certify(scores, correct, max_risk=0.1, measure="hr") == Certificate(0.9, 500, 100, 20)


@pytest.mark.parametrize("measure", MEASURES)
def test_nothing_is_certified_when_nothing_can_be_answered(measure):
    sample = [None] * 100, [False] * 100
    assert certify(*sample, max_risk=0.5, measure=measure) is None
    advice = refusal(sample, 0.5, measure)
    assert (advice.best_risk, advice.more_labels) == (None, None)
    assert cheapest(*sample, wrong_cost=3, referral_cost=2) is None


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("seed", range(10))
def test_neither_row_order_nor_the_scale_of_the_scores_matters(seed, measure):
    scores, correct = random_sample(seed)
    found = certify(scores, correct, max_risk=0.35, measure=measure)
    assert found.answered == np.sum(scores >= found.threshold)
    assert found.wrong == np.sum(~correct[scores >= found.threshold])
    order = np.random.default_rng(seed).permutation(scores.size)
    for rescale in (lambda s: 1 - (1 - s) * 1e-9, lambda s: s * 1e300 - 1e300):
        moved = certify(rescale(scores)[order], correct[order], max_risk=0.35, measure=measure)
        assert moved == found._replace(threshold=rescale(found.threshold))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("scored", [1, 24, 25, 500, 10**6])
@pytest.mark.parametrize("max_risk", [1e-9, 0.2, 0.999])
def test_the_walks_spend_exactly_the_error_budget(scored, max_risk, measure):
    walks = plan_walks(scored, Target(**{f"max_{measure}": max_risk}, confidence=0.95))
    assert sum(walk.level for walk in walks) == pytest.approx(0.05)
    assert all(1 <= walk.start <= scored for walk in walks)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("seed", range(3))
def test_the_best_risk_is_the_lowest_target_that_is_accepted(seed, measure):
    sample = random_sample(seed)
    best = refusal(sample, 0.0001, measure)
    evidence = calibrate(*sample, **{f"max_{measure}": best.best_risk}).evidence
    assert f"answering {evidence.answered / evidence.questions:.0%} of" in str(best)
    for target in LATER_TARGETS[: LATER_TARGETS.index(best.best_risk)]:
        refusal(sample, target, measure)


def test_the_advised_number_of_labels_is_enough_at_the_same_rates_and_half_is_not():
    scores, correct = blocks((0.9, 46, 4), (0.5, 25, 25))
    copies = refusal((scores, correct), 0.1).more_labels / 100
    enough, too_few = int(np.ceil(copies)), int(copies / 2)
    assert certify(scores * enough, correct * enough, max_risk=0.1)
    assert certify(scores * too_few, correct * too_few, max_risk=0.1) is None


def test_a_few_lucky_answers_at_the_top_do_not_make_more_labels_look_useful():
    sample = blocks((1, 3, 0), (0.9, 70, 30))
    assert refusal(sample, 0.1).more_labels is None


def test_no_target_is_accepted_when_every_answer_is_wrong():
    advice = refusal(blocks((1, 0, 50)), 0.1)
    assert (advice.best_risk, advice.more_labels) == (None, None)


@pytest.mark.parametrize("wrong_cost", [0.5, 3, 20])
@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_is_cheaper_than_the_cheapest(seed, wrong_cost):
    scores, correct = random_sample(seed)
    costs = {
        threshold: np.where(scores >= threshold, wrong_cost * ~correct, 1).mean()
        for threshold in [*scores[~np.isnan(scores)], np.inf]
    }
    best = cheapest(scores, correct, wrong_cost=wrong_cost, referral_cost=1)
    threshold, bound = (best[0].threshold, best[1]) if best else (np.inf, 1)
    assert costs[threshold] == pytest.approx(min(costs.values()))
    assert costs[threshold] <= bound <= max(wrong_cost, 1)


def test_everything_is_referred_when_answering_saves_nothing():
    with pytest.raises(OutOfReach, match="referring every question costs less"):
        calibrate(*blocks((0.9, 75, 25)), wrong_cost=4, referral_cost=1)


@pytest.mark.parametrize(("wrong", "trials"), [(2, 2), (5, 20), (0, 25)])
def test_the_bounds_are_exact_binomial_ones(wrong, trials):
    exact = binomtest(wrong, trials, alternative="less").proportion_ci(0.9).high
    assert upper_bound(wrong, trials, 0.1) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("scores", "correct", "confidence", "cause"),
    [
        ([], [], 0.9, "no labelled questions"),
        ([1, 2], [True], 0.9, "2 scores and 1 labels"),
        ([1, np.inf], [True, True], 0.9, "score 2 is infinite"),
        (["high"], [True], 0.9, "scores is not a flat list"),
        ([[1, 2]], [True], 0.9, "scores is not a flat list"),
        ([1], ["yes"], 0.9, "correct is not a flat list"),
        ([1, 2], [True, None], 0.9, "label 2 is neither"),
        ([1], [0.5], 0.9, "label 1 is neither"),
        ([1], [True], 90, "confidence is 90"),
        ([1], [True], 1.0, "confidence is 1.0"),
    ],
)
def test_bad_input_is_named(scores, correct, confidence, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(scores, correct, max_risk=0.1, confidence=confidence)


@pytest.mark.parametrize("max_risk", [0, 1, 5, np.nan, "0.1"])
def test_a_bad_target_is_named(max_risk):
    with pytest.raises(InputError, match="max_risk is"):
        calibrate([1], [True], max_risk=max_risk)


@pytest.mark.parametrize("name", ["wrong_cost", "referral_cost"])
@pytest.mark.parametrize("cost", [-1, np.inf, np.nan, "2"])
def test_a_bad_cost_is_named(name, cost):
    with pytest.raises(InputError, match=f"{name} is"):
        calibrate([1], [True], **{"wrong_cost": 2, "referral_cost": 1, name: cost})
