"""Calibration in one call: the same for the commands and for Python."""

from collections.abc import Callable, Iterable
from pathlib import Path

from demur.calibration.from_run import Scoring, pool_from_run
from demur.calibration.from_scores import pool_from_scores, pool_from_table
from demur.calibration.policies import certified
from demur.calibration.pool import Pool
from demur.calibration.target import Target
from demur.calibration.tries import count_labelling, count_try
from demur.errors import InputError, setting
from demur.evaluation.grading.grader import THE_JUDGE
from demur.evaluation.grading.labels import only_peoples_grades, refuse_untouched, with_labels
from demur.evaluation.runs.folder import load_run
from demur.files.layout import Layout
from demur.gate.policy import Policy
from demur.models.own.naming import Named


def calibrate(
    source: str | Path | Iterable[float | None],
    correct: Iterable[bool | None] | None = None,
    *,
    max_risk: float | None = None,
    max_hr: float | None = None,
    wrong_cost: float | None = None,
    referral_cost: float | None = None,
    confidence: float = 0.9,
    label: Callable[[int], bool] | None = None,
    judge: str | None = None,
    by: str | Iterable[object] | None = None,
    live: bool = False,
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
        label: A function from a row's index to whether its answer is right. It is called only for
            the rows that the proof needs and that no person has graded, and once at most for each.
        judge: The name of the model behind `label`, if one is. The promise then says so.
        by: Keep the promise within each group: a column's name or, with scores, each one's group.
        live: The rows are a random sample of real traffic, so repeats of a question count.
        labels: A file of a person's grades, to use in place of the run's.
        model: Which model, if the run holds several.
        variant: Which variant, if the run holds several.
        signal: Certify another signal that the run recorded: its name, your own function, or a
            blend's file.
        fit_blend: Fit a blend of the recorded signals on a third of the run, and certify it on the
            rest.

    Raises `OutOfReach` when no threshold meets the target. Each call counts as a try, and
    tries that share rows share the confidence, so a later one needs more evidence.

    >>> scores, correct = [0.9] * 50 + [0.2] * 50, [True] * 50 + [False] * 50
    >>> calibrate(scores, correct, max_risk=0.1).threshold
    0.9
    >>> calibrate(scores, label=lambda row: correct[row], max_risk=0.1).threshold
    0.9
    """
    target = Target(max_risk, max_hr, wrong_cost, referral_cost, confidence)
    scoring, graded = Scoring(model, variant, signal, fit_blend), label is None
    if not (graded or callable(label)):
        raise InputError("`label` takes a function; a file of grades goes to `labels`")
    if judge and graded:
        raise InputError("`judge` names the model behind `label`; give both")
    if isinstance(source, str | Path):
        if correct is not None:
            raise InputError("`correct` goes with scores; to grade a run yourself, pass `labels`")
        if not isinstance(by, str | None):
            raise InputError("with a run or a table, `by` takes a column's name")
        pool = read_pool(source, Layout(), labels, scoring, by=by, live=live, graded=graded)
    elif (correct is None and graded) or labels or scoring != Scoring():
        raise InputError("scores take `correct` or `label` beside them, and no option of a run")
    elif isinstance(by, str):
        raise InputError("with scores, `by` takes the group of each")
    else:
        pool = pool_from_scores(source, correct, by, graded=graded)
    if label is None:
        return certified(count_try(pool, target))
    with count_labelling(pool.to_be_labelled_by(judge and THE_JUDGE + judge), target) as labelling:
        labelling.ask(label)
    return labelling.policy()


def read_pool(
    source: str | Path,
    layout: Layout,
    labels: str | Path | None,
    scoring: Scoring,
    *,
    by: str | None,
    live: bool,
    graded: bool = True,
) -> Pool:
    """Unless it must be `graded`, it keeps only people's grades, and any may be missing."""
    if not Path(source).is_dir() and Path(source).suffix.lower() != ".zip":
        if labels or scoring != Scoring():
            raise InputError(
                f"{', '.join(map(setting, ('labels', 'model', 'variant', 'signal')))} "
                f"and {setting('fit_blend')} are for a run folder"
            )
        return pool_from_table(source, layout, by=by, live=live, graded=graded)
    run = load_run(Path(source))
    if labels:
        refuse_untouched(run, Path(labels))
    run = run if graded else only_peoples_grades(run)
    if labels:
        (run,) = with_labels([run], Path(labels))
    return pool_from_run(run, scoring, by=by, live=live, graded=graded)
