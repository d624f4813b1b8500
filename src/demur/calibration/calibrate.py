"""Calibration in one call: the same for the command and for Python."""

from collections.abc import Iterable
from pathlib import Path

from demur.calibration.promise import OutOfReach, Target, policy_for
from demur.calibration.samples import Sample, sample_from_run, sample_from_table
from demur.errors import InputError
from demur.evaluation.labels import with_labels
from demur.evaluation.runs import load_run
from demur.files.layout import Layout
from demur.method.policy import Policy

__all__ = ["OutOfReach", "calibrate", "certified", "read_sample"]


def calibrate(
    source: str | Path | Iterable[float | None],
    correct: Iterable[bool | None] | None = None,
    *,
    max_risk: float | None = None,
    max_hr: float | None = None,
    wrong_cost: float | None = None,
    referral_cost: float | None = None,
    confidence: float = 0.9,
    labels: str | Path | None = None,
    model: str | None = None,
    variant: str | None = None,
    signal: str | None = None,
    fit_blend: bool = False,
) -> Policy:
    """Certify a threshold from a run folder, a table of `score` and `correct`, or scores with
    `correct` beside them. Raises `OutOfReach` when none meets the target."""
    target = Target(max_risk, max_hr, wrong_cost, referral_cost, confidence)
    if isinstance(source, str | Path):
        if correct is not None:
            raise InputError("`correct` goes with scores; to grade a run yourself, pass `labels`")
        sample = read_sample(source, Layout(), labels, model, variant, signal, fit_blend)
    elif correct is None or labels or model or variant or signal or fit_blend:
        raise InputError("scores take `correct` beside them, and no option of a run")
    else:
        sample = Sample(list(source), list(correct), "your labels")
    return certified(sample, target)


def read_sample(
    source: str | Path,
    layout: Layout,
    labels: str | Path | None,
    model: str | None,
    variant: str | None,
    signal: str | None,
    fit_blend: bool,
) -> Sample:
    if not Path(source).is_dir():
        if labels or model or variant or signal or fit_blend:
            raise InputError(
                "--labels, --model, --variant, --signal and --fit-blend are for a run folder"
            )
        return sample_from_table(source, layout)
    run = load_run(Path(source))
    if labels:
        (run,) = with_labels([run], Path(labels))
    return sample_from_run(run, model=model, variant=variant, signal=signal, fit_blend=fit_blend)


def certified(sample: Sample, target: Target) -> Policy:
    policy = policy_for(*sample.arrays, target, sample.graded_by)
    return policy.model_copy(update={"bound_to": sample.binding})
