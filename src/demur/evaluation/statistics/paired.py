"""A gate against a baseline on the same questions: across models, or question by question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from demur.evaluation import SEED
from demur.evaluation.runs.results import Graded
from demur.evaluation.statistics.intervals import bootstrapped

_MODEL_RESAMPLES = 10_000
# With tied changes, every pattern of signs is tried for up to 14 models, and a sample beyond.
_SIGN_PATTERNS = 2**14


def across_models(changes: Sequence[float]) -> dict[str, Any]:
    """`changes` holds one improvement for each of at least two models."""
    # Rounded, so that equal differences of counts are equal numbers.
    values = np.sort(np.round(changes, 12))
    (mean,) = bootstrapped(np.mean, values, resamples=_MODEL_RESAMPLES)
    return {
        "mean_change": mean.value,
        "ci_low": mean.low,
        "ci_high": mean.high,
        "wilcoxon_p": _signed_rank_p(values[values != 0]) if values.any() else 1.0,
        "dz": float(values.mean() / values.std(ddof=1)) if np.ptp(values) else None,
        "n_improved": int((values > 0).sum()),
        "n_models": len(values),
    }


def _signed_rank_p(changes: NDArray[np.float64]) -> float:
    if len(np.unique(abs(changes))) == len(changes):
        return float(stats.wilcoxon(changes, alternative="greater", method="exact").pvalue)
    # The tabulated distribution holds only without ties. `wilcoxon` permutes 40 times as slowly.
    test = stats.permutation_test(
        (np.sign(changes) * stats.rankdata(abs(changes)),),
        np.sum,
        permutation_type="samples",
        alternative="greater",
        n_resamples=_SIGN_PATTERNS,
        rng=np.random.default_rng(SEED),
    )
    return float(test.pvalue)


def across_questions(pairs: Sequence[tuple[Graded, Graded]]) -> dict[str, Any]:
    """`pairs` holds the baseline's and the gate's outcome for each of at least two questions."""
    avoided = sum(old == "wrong" != new for old, new in pairs)
    added = sum(old != "wrong" == new for old, new in pairs)
    changed = avoided + added
    p = stats.binomtest(avoided, changed, alternative="greater").pvalue if changed else 1
    # A question's two outcomes are the bits of one number, so that they are resampled together.
    before, after = {"wrong": 1, "correct": 2}, {"wrong": 4, "correct": 8}
    codes = np.array([before.get(old, 0) | after.get(new, 0) for old, new in pairs], np.uint8)

    def changes(sample: NDArray[np.uint8], axis: int = -1) -> NDArray[np.float64]:
        counts = (np.count_nonzero(sample & bit, axis=axis) for bit in (1, 2, 4, 8))
        was_wrong, was_right, wrong, right = counts
        gain = right / (right + wrong) - was_right / (was_right + was_wrong)
        return np.array([(was_wrong - wrong) / len(pairs), gain])

    hr, aa = bootstrapped(changes, codes)
    return {
        "questions": len(pairs),
        "errors_avoided": avoided,
        "errors_added": added,
        "hr_reduction": hr,
        "mcnemar_p": float(p),
        # Abstaining at random leaves accuracy as it was, so this is the gain over chance.
        "aa_increase": aa,
    }
