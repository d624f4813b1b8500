from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from demur.evaluation.statistics.ranking import aurc, auroc, auroc_estimate, risk_of_best


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_auroc_agrees_with_scikit_learn_under_ties(levels):
    rng = np.random.default_rng(levels)
    scores = rng.integers(levels, size=300) / levels
    correct = rng.random(300) < 0.3 + scores / 2
    assert auroc(scores, correct) == pytest.approx(roc_auc_score(correct, scores))


def test_aurc_is_the_mean_over_every_order_of_the_ties():
    answers = [(0.9, True), (0.9, False), (0.9, True), (0.5, False), (0.5, True), (0.1, False)]
    areas = []
    for order in permutations(answers):
        wrong = [not right for _, right in sorted(order, key=lambda answer: -answer[0])]
        areas.append(np.mean(np.cumsum(wrong) / np.arange(1, 7)))
    assert aurc(*zip(*answers, strict=True)) == pytest.approx(np.mean(areas))
    assert aurc([1, 1, 1, 1], [True, True, True, False]) == pytest.approx(0.25)


def test_the_risk_of_the_best_is_a_thresholds_risk_where_a_score_ends():
    risks = risk_of_best([0.5, 0.9, 0.9, 0.5], [False, True, False, False])
    assert list(risks[[1, 3]]) == [0.5, 0.75]


def test_the_interval_has_the_known_width_whatever_the_order():
    rng = np.random.default_rng(0)
    scores, correct = rng.random(600), np.arange(600) < 400
    found = auroc_estimate(scores, correct)
    low, high = found.low, found.high
    # The standard error of the Mann-Whitney statistic for a score that knows nothing.
    assert high - low == pytest.approx(2 * 1.96 * (601 / (12 * 400 * 200)) ** 0.5, rel=0.1)
    assert low < auroc(scores, correct) < high
    assert auroc_estimate(scores[::-1], correct[::-1]) == found


def test_what_is_undefined_is_none():
    assert auroc([0.1, 0.2], [True, True]) is None
    assert auroc([], []) is aurc([], []) is auroc_estimate([], []).low is None
    assert auroc_estimate([0.1, 0.2, 0.3], [True, True, False]).low is None
    assert len(risk_of_best([], [])) == 0


@pytest.mark.parametrize(("scores", "correct"), [([None], [True]), ([1], [None]), ([1, 2], [True])])
def test_a_missing_score_or_grade_is_refused(scores, correct):
    with pytest.raises(ValueError, match="one finite score"):
        auroc(scores, correct)
