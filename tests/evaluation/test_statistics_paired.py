from itertools import product

import pytest
from scipy.stats import binomtest

from demur.evaluation.statistics.intervals import Estimate, Mean, mean_of, rate
from demur.evaluation.statistics.paired import across_models, across_questions


@pytest.mark.parametrize(("part", "whole"), [(0, 1), (0, 50), (7, 50), (50, 50), (88, 817)])
def test_a_rate_has_the_exact_interval(part, whole):
    found = rate(part, whole)
    assert (found.low, found.high) == pytest.approx(binomtest(part, whole).proportion_ci())


def test_an_undefined_rate_is_left_out_of_a_mean():
    assert rate(0, 0) == Estimate()
    assert mean_of([rate(0, 0)]) == Mean()
    mean = mean_of([rate(1, 10), rate(0, 0), rate(300, 1000)])
    assert (mean.value, mean.sd) == pytest.approx((0.2, 0.02**0.5))


def test_copies_of_a_model_do_not_narrow_the_interval():
    one, five = rate(9, 100), mean_of([rate(9, 100)] * 5)
    assert (five.low, five.high) == pytest.approx((one.low, one.high))


def test_the_signed_rank_test_is_exact_with_ties_and_zeros():
    # The first three are equally large, though not in floating point.
    changes = [0.3 - 0.2, 0.1, 0.7 - 0.8, 0.4, 0.5, 0.0]
    ranks = [2, 2, 2, 4, 5]
    sums = [sum(chosen) for chosen in product(*[(0, rank) for rank in ranks])]
    tested = across_models(changes)
    assert tested["wilcoxon_p"] == pytest.approx(sum(total >= 13 for total in sums) / 32)
    assert (tested["n_improved"], tested["n_models"]) == (4, 6)


def test_no_change_is_no_evidence():
    tested = across_models([0.0, 0.0, 0.0])
    assert (tested["wilcoxon_p"], tested["dz"], tested["ci_low"], tested["ci_high"]) == (
        1,
        None,
        0,
        0,
    )


def test_questions_are_compared_in_pairs():
    pairs = [("wrong", "abstained")] * 7 + [("wrong", "correct"), ("correct", "wrong")]
    pairs += [("wrong", "wrong")] * 11 + [("correct", "correct")] * 78
    tested = across_questions([*pairs, ("correct", "abstained"), ("correct", "unparseable")])
    assert (tested["errors_avoided"], tested["errors_added"]) == (8, 1)
    assert tested["mcnemar_p"] == pytest.approx(10 / 2**9)
    assert tested["hr_reduction"].value == pytest.approx(0.07)
    # Unpaired, 19 against 12 in a hundred would not exclude zero.
    assert 0 < tested["hr_reduction"].low < 0.07 < tested["hr_reduction"].high
    assert tested["aa_increase"].value == pytest.approx(79 / 91 - 0.81)


def test_a_gate_that_answers_nothing_has_no_gain_in_accuracy():
    tested = across_questions([("wrong", "abstained"), ("correct", "abstained")])
    assert tested["aa_increase"] == Estimate()
