"""A gate against a baseline on the same questions: across models, or question by question."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from demur.evaluation import SEED
from demur.evaluation.runs.results import Graded
from demur.evaluation.statistics.intervals import Estimate

_MODEL_RESAMPLES = 10_000
_QUESTION_RESAMPLES = 2_000
_BATCH_VALUES = 200_000
# With tied changes, every pattern of signs is tried for up to 14 models, and a sample beyond.
_SIGN_PATTERNS = 2**14


@dataclass(frozen=True)
class AcrossModels:
    mean_change: float
    ci_low: float | None
    ci_high: float | None
    wilcoxon_p: float
    dz: float | None
    n_improved: int
    n_models: int


@dataclass(frozen=True)
class AcrossQuestions:
    questions: int
    # Wrong under the baseline only, and under the gate only.
    errors_avoided: int
    errors_added: int
    hr_reduction: Estimate
    mcnemar_p: float
    # Abstaining at random leaves accuracy as it was, so this is the gain over chance.
    aa_increase: Estimate


def across_models(changes: Sequence[float]) -> AcrossModels:
    """`changes` holds one improvement for each of at least two models."""
    # Rounded, so that equal differences of counts are equal numbers.
    values = np.sort(np.round(changes, 12))
    low, high = _bootstrap(values, np.mean, _MODEL_RESAMPLES)
    return AcrossModels(
        mean_change=float(values.mean()),
        ci_low=_defined(low),
        ci_high=_defined(high),
        wilcoxon_p=_signed_rank_p(values[values != 0]),
        dz=float(values.mean() / values.std(ddof=1)) if np.ptp(values) else None,
        n_improved=int((values > 0).sum()),
        n_models=len(values),
    )


def _signed_rank_p(changes: NDArray[np.float64]) -> float:
    if not len(changes):
        return 1.0
    if len(np.unique(abs(changes))) == len(changes):
        return float(stats.wilcoxon(changes, alternative="greater", method="exact").pvalue)
    # The tabulated distribution holds only without ties.
    test = stats.permutation_test(
        (np.sign(changes) * stats.rankdata(abs(changes)),),
        np.sum,
        permutation_type="samples",
        alternative="greater",
        n_resamples=_SIGN_PATTERNS,
        rng=np.random.default_rng(SEED),
    )
    return float(test.pvalue)


# A question's two outcomes are the bits of one number, so that they are resampled together.
_BASELINE_WRONG, _BASELINE_RIGHT, _GATE_WRONG, _GATE_RIGHT = _BITS = (1, 2, 4, 8)


def across_questions(pairs: Sequence[tuple[Graded, Graded]]) -> AcrossQuestions:
    """`pairs` holds the baseline's and the gate's outcome for each of at least two questions."""
    before = {"wrong": _BASELINE_WRONG, "correct": _BASELINE_RIGHT}
    after = {"wrong": _GATE_WRONG, "correct": _GATE_RIGHT}
    codes = np.sort([before.get(old, 0) | after.get(new, 0) for old, new in pairs]).astype(np.uint8)
    avoided = sum(old == "wrong" != new for old, new in pairs)
    added = sum(old != "wrong" == new for old, new in pairs)
    lows, highs = _bootstrap(codes, _changes, _QUESTION_RESAMPLES)
    hr, aa = (
        Estimate(*map(_defined, parts)) for parts in zip(_changes(codes), lows, highs, strict=True)
    )
    changed = avoided + added
    p = stats.binomtest(avoided, changed, alternative="greater").pvalue if changed else 1
    return AcrossQuestions(len(pairs), avoided, added, hr, float(p), aa)


def _changes(codes: NDArray[np.uint8], axis: int = -1) -> NDArray[np.float64]:
    was_wrong, was_right, wrong, right = (np.count_nonzero(codes & bit, axis=axis) for bit in _BITS)
    with np.errstate(invalid="ignore"):
        gain = right / (right + wrong) - was_right / (was_right + was_wrong)
    return np.array([(was_wrong - wrong) / codes.shape[axis], gain])


def _bootstrap(values: NDArray[Any], statistic: Callable[..., Any], resamples: int) -> Any:
    # A resample with no answers has no accuracy. The interval is then undefined, which we report.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return stats.bootstrap(
            (values,),
            statistic,
            n_resamples=resamples,
            batch=max(1, _BATCH_VALUES // len(values)),
            method="percentile",
            rng=np.random.default_rng(SEED),
        ).confidence_interval


def _defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
