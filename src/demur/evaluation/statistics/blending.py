"""Fitting a blend of the signals that a run recorded."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from demur.core.blend import Blend, Coefficient, Form, Formula, stretched
from demur.core.plan import Plan
from demur.errors import InputError, setting
from demur.evaluation.runs.folder import Run

MIN_ANSWERS = 30
_MIN_OF_EACH_GRADE = 5
# Ridge strength on standardised signals: with some hundred labels, weights need holding back.
_INVERSE_PENALTY = 0.3


def fit_blend(
    run: Run, plan: Plan, arm: int, ids: Sequence[str], signals: Sequence[str] = ()
) -> Blend:
    """One formula for open questions and one for multiple choice, where there are enough."""
    if plan.arms[arm].gate.cites:
        raise InputError("cited has one score, and takes no blend; calibrate the run as it is")
    graded: dict[Form, list[tuple[dict[str, float], bool]]] = {"open": [], "choice": []}
    for id in ids:
        record = run.records.get((plan.model, id))
        if record and (correct := record.correct[arm]) is not None:
            form: Form = "choice" if run.questions[id].question.options else "open"
            graded[form].append((record.assessments[arm].recorded, correct))
    formulas = {}
    for form, answers in graded.items():
        right = sum(correct for _, correct in answers)
        if len(answers) >= MIN_ANSWERS and min(right, len(answers) - right) >= _MIN_OF_EACH_GRADE:
            formulas[form] = fit_formula(answers, signals)
    if not formulas:
        raise InputError(
            f"a blend needs {MIN_ANSWERS} graded answers, with {_MIN_OF_EACH_GRADE} right "
            f"and {_MIN_OF_EACH_GRADE} wrong; run eval on more questions"
        )
    fingerprints = sorted({run.questions[id].question.fingerprint for id in ids})
    return Blend(model=plan.model, formulas=formulas, fitted_on=fingerprints)


def fit_formula(answers: list[tuple[dict[str, float], bool]], signals: Sequence[str]) -> Formula:
    # Leave out a signal that is often unreadable: each such question would end as unparseable.
    counts = Counter(name for recorded, _ in answers for name in recorded)
    usable = sorted(name for name, count in counts.items() if count >= 0.95 * len(answers))
    if missing := set(signals) - set(usable):
        raise InputError(
            f"the run did not record {min(missing)}; evaluate with {setting('compare', 'all')}"
        )
    names = list(signals) or usable
    whole = [(recorded, correct) for recorded, correct in answers if set(names) <= recorded.keys()]
    values = np.array([[stretched(recorded[name]) for name in names] for recorded, _ in whole])
    grades = np.array([correct for _, correct in whole])
    return _regress(dict(zip(names, values.T, strict=True)), grades)


def _regress(columns: dict[str, NDArray[np.float64]], grades: NDArray[np.bool_]) -> Formula:
    """Leaves out each signal that would count against an answer: that is noise, or a quirk of
    these questions, and would cost calls besides."""
    columns = {name: column for name, column in columns.items() if np.ptp(column) > 0}
    while columns:
        values = np.column_stack(list(columns.values()))
        centres, spreads = values.mean(axis=0), values.std(axis=0)
        fit = LogisticRegression(C=_INVERSE_PENALTY).fit((values - centres) / spreads, grades)
        weights = fit.coef_[0]
        if weights.min() > 0:
            terms = {
                name: Coefficient(weight=round(weight, 4), centre=round(centre, 4))
                for name, weight, centre in zip(columns, weights / spreads, centres, strict=True)
            }
            return Formula(intercept=round(fit.intercept_[0], 4), terms=terms)
        del columns[list(columns)[weights.argmin()]]
    raise InputError(
        "no recorded signal tells right answers from wrong; "
        f"evaluate with {setting('compare', 'all')}"
    )
