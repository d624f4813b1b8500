"""Calibration in one call: the same for the command and for Python."""

from collections.abc import Callable, Iterable
from pathlib import Path

from demur.calibration.promise import OutOfReach, Target, policy_for, promise_of_support
from demur.calibration.samples import Sample, sample_from_run, sample_from_table
from demur.errors import InputError, setting
from demur.evaluation.grading.labels import with_labels
from demur.evaluation.runs.folder import load_run
from demur.files.layout import Layout
from demur.gate.policy import Policy, warn_of_corrections
from demur.models.own.naming import Named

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
    signal: str | Path | Callable[..., object] | Named | None = None,
    fit_blend: bool = False,
) -> Policy:
    """Choose a threshold with a guarantee, and return it as a `Policy`.

    Args:
        source: A run's folder; a table with the columns `score` and `correct`; or scores.
        correct: With scores, whether each one's answer was right.
        max_risk: The share of released answers that may be wrong.
        max_hr: Or the share of all questions that may get a wrong answer.
        wrong_cost: Or minimise cost, given this cost of a wrong answer and `referral_cost`.
        referral_cost: The cost of handing a question to a person.
        confidence: The chance that the promise holds.
        labels: A file of a person's grades, to use in place of the run's.
        model: Which model, if the run holds several.
        variant: Which variant, if the run holds several.
        signal: Certify another signal that the run recorded: its name, your own function, or a
            blend's file.
        fit_blend: Fit a blend of the recorded signals on a third of the run, and certify it on the
            rest.

    Raises `OutOfReach` when no threshold meets the target.

    >>> scores, correct = [0.9] * 50 + [0.2] * 50, [True] * 50 + [False] * 50
    >>> calibrate(scores, correct, max_risk=0.1).threshold
    0.9
    """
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
    signal: object,
    fit_blend: bool,
) -> Sample:
    if not Path(source).is_dir():
        if labels or model or variant or signal or fit_blend:
            raise InputError(
                f"{', '.join(map(setting, ('labels', 'model', 'variant', 'signal')))} "
                f"and {setting('fit_blend')} are for a run folder"
            )
        return sample_from_table(source, layout)
    run = load_run(Path(source))
    if labels:
        (run,) = with_labels([run], Path(labels))
    return sample_from_run(run, model=model, variant=variant, signal=signal, fit_blend=fit_blend)


def certified(sample: Sample, target: Target) -> Policy:
    policy = policy_for(*sample.arrays, target, sample.graded_by)
    policy = policy.model_copy(update={"bound_to": sample.binding})
    if policy.gate and policy.gate.checks:
        policy = policy.model_copy(update={"promise": promise_of_support(policy.evidence)})
    warn_of_corrections(policy, "the run", "run demur eval RUN -o RUN, and calibrate again")
    return policy
