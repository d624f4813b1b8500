"""The scores and grades to calibrate on: a run's, as they would be served, or a table's."""

import logging
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import cast

from numpy.typing import ArrayLike

from demur.core.assessment import Assessment, TokenFault
from demur.core.plan import Arm, Plan
from demur.core.spec import BLEND, GateSpec
from demur.errors import DemurError, InputError, setting
from demur.evaluation.arrange import SEED
from demur.evaluation.grading.awaiting import how_to_grade, is_awaiting
from demur.evaluation.runs.folder import Run
from demur.evaluation.runs.selection import choose_arm
from demur.evaluation.statistics.independence import one_of_each_question
from demur.files.cells import as_bool, as_number, is_blank
from demur.files.layout import Layout
from demur.files.table import read_table
from demur.gate.policy import Binding
from demur.gate.resolve import named_signal
from demur.steps.signals.catalogue import uses_tokens
from demur.steps.signals.own import OwnSignals
from demur.stored import digest

log = logging.getLogger(__name__)

# The share of a run that `--fit-blend` fits on. Fitting needs fewer labels than certifying.
FITTING_SHARE = 1 / 3


@dataclass(frozen=True)
class Sample:
    # None for a question that no threshold answers.
    scores: list[float | None]
    correct: list[bool | None]
    graded_by: str
    binding: Binding | None = None

    @property
    def arrays(self) -> tuple[ArrayLike, ArrayLike]:
        """For the statistics, which take None although numpy's own type does not."""
        return cast(ArrayLike, self.scores), cast(ArrayLike, self.correct)


def sample_from_table(source: str | Path, layout: Layout) -> Sample:
    table = read_table(source, layout, expected=("score", "correct"))
    score_column, correct_column = table.require("score"), table.require("correct")
    scores: list[float | None] = []
    grades: list[bool | None] = []
    for row in table:
        scored = not is_blank(row.values.get(score_column))
        scores.append(as_number(table, row, score_column) if scored else None)
        grades.append(as_bool(table, row, correct_column))
        if scored and grades[-1] is None:
            # Leaving such rows out would certify on whichever rows happened to be graded.
            raise InputError(
                f"{table.where(row)}: it has a score and no grade; grade every scored row"
            )
    return Sample(scores, grades, f"the file {Path(table.name).name}")


def sample_from_run(
    run: Run,
    *,
    model: str | None = None,
    variant: str | None = None,
    signal: object = None,
    fit_blend: bool = False,
) -> Sample:
    plan, index = choose_arm(run, model, variant)
    _check_servable(plan.arms[index])
    records = [run.records.get((plan.model, id)) for id in run.questions]
    if unfinished := sum(record is None or not record.is_complete for record in records):
        if plan.gate.checks and plan.gate.has_step("trim"):
            run.require_finished("The same demur eval")
        raise DemurError(
            f"the run is incomplete: {unfinished:,} questions failed or were not reached; "
            "run the same demur eval again"
        )
    gate = plan.arms[index].gate
    if (gate.checks or gate.cites) and (signal or fit_blend):
        raise InputError(
            f"{gate.variant} has one score; "
            f"leave out {setting('signal')} and {setting('fit_blend')}"
        )
    if is_awaiting(run, plan.model, index):
        raise InputError(how_to_grade(run))
    if signal and fit_blend:
        raise InputError(
            f"{setting('signal')} and {setting('fit_blend')} both choose the score; give one"
        )
    if fit_blend:
        from demur.evaluation.statistics import blending

        blend = blending.fit_blend(run, plan, index, _fitting_part(run))
        gate = gate.scored_by(BLEND, blend)
    elif signal:
        gate = gate.scored_by(*named_signal(signal, plan.model))
        if not isinstance(signal, str | Path) and gate.signal in gate.own_signals:
            measured = {gate.signal: gate.own_signals[gate.signal]}
            OwnSignals([signal]).require(measured, "the run")
    drawn = _independent(run) if gate.checks else _unseen(run, gate)
    unseen = {id: run.records[plan.model, id].assessments[index] for id in drawn}
    token_faults, ids = _scored_alike(unseen, gate.signal_names())
    assessments = [unseen[id] for id in ids]
    questions = [run.questions[id].question for id in ids]
    _check_recorded(assessments, [gate.signal_names(bool(q.options)) for q in questions])
    names = gate.signal_names()
    as_served = {
        "logprobs": gate.logprobs and uses_tokens(names),
        "own_signals": {name: one for name, one in gate.own_signals.items() if name in names},
    }
    seen = [example.question for example in run.questions.values()] if gate.checks else questions
    binding = Binding(
        plan=Plan.of(gate.model_copy(update=as_served), None),
        kinds=list(dict.fromkeys(map(Assessment.kind_of, assessments, questions))),
        served_models=sorted({name for one in assessments for name in one.served_models}),
        dropped=sorted({name for one in assessments for name in one.dropped}),
        token_faults=token_faults,
        calibrated_on=sorted({question.fingerprint for question in seen}),
    )
    scores = [
        served_score(one, gate, bool(question.options))
        for one, question in zip(assessments, questions, strict=True)
    ]
    grades = [run.records[plan.model, id].correct[index] for id in ids]
    return Sample(scores, grades, run.graded_by, binding)


def served_score(assessment: Assessment, gate: GateSpec, multiple_choice: bool) -> float | None:
    """None where the gate would release nothing: after a veto, or with a signal unreadable."""
    readable = set(gate.signal_names(multiple_choice)) <= assessment.recorded.keys()
    if assessment.answer is None or not readable:
        return None
    return gate.score(assessment.recorded, multiple_choice)[0]


def _check_servable(arm: Arm) -> None:
    if arm.gate.keep == "tau":
        raise InputError(
            f"with {setting('keep', 'tau')} the answer changes with the threshold, so none can be "
            "certified; evaluate again without it, and without the paper's conditions"
        )
    if not arm.always_answer:
        raise InputError(
            "this run made no answers below its thresholds; "
            "evaluate again without the paper's conditions"
        )


def _check_recorded(assessments: list[Assessment], needed: list[list[str]]) -> None:
    answered = [
        pair for pair in zip(assessments, needed, strict=True) if pair[0].answer is not None
    ]
    recorded = {name for assessment, _ in answered for name in assessment.recorded}
    if missing := {name for _, names in answered for name in names} - recorded:
        raise InputError(
            f"the run did not record the signal {min(missing)}; "
            f"evaluate again with it as the {setting('signal')}, or in {setting('compare')}"
        )


def _scored_alike(
    assessments: dict[str, Assessment], signals: list[str]
) -> tuple[dict[str, TokenFault], list[str]]:
    """The usual way that each signal was computed, and the ids of the questions scored that way.

    When the policy is served, a question that is scored in another way is not certified either.
    """
    usual: dict[str, TokenFault] = {}
    others = set()
    for name in signals:
        ways = {
            id: one.token_faults.get(name)
            for id, one in assessments.items()
            if name in one.recorded
        }
        way = mode(ways.values()) if ways else None
        others |= {id for id in ways if ways[id] != way}
        if way:
            usual[name] = way
    if others:
        log.warning(
            "%d questions are left out: the server gave token probabilities for only some replies",
            len(others),
        )
    return usual, [id for id in assessments if id not in others]


def _fitting_part(run: Run) -> list[str]:
    """Chosen by the question alone, so that a repeated question cannot land in both parts."""
    return [
        id
        for id, example in run.questions.items()
        if int(digest([SEED, example.question.fingerprint])[:8], 16) < FITTING_SHARE * 16**8
    ]


def _independent(run: Run) -> list[str]:
    ids = [example.id for example in one_of_each_question(run.questions.values())]
    if len(ids) < len(run.questions):
        log.warning(
            "the %d answers are to %d questions or groups, so one answer of each is counted",
            *(len(run.questions), len(ids)),
        )
    return ids


def _unseen(run: Run, gate: GateSpec) -> list[str]:
    fitted_on = set(gate.blend.fitted_on if gate.blend else ())
    ids = [
        id for id, example in run.questions.items() if example.question.fingerprint not in fitted_on
    ]
    if not ids:
        raise InputError("the blend was fitted on every question of this run; run eval on others")
    if len(ids) < len(run.questions):
        log.warning(
            "the blend was fitted on %d of the %d questions, so only the rest can certify it",
            len(run.questions) - len(ids),
            len(run.questions),
        )
    distinct = len(
        {
            (run.questions[id].question.fingerprint, run.questions[id].question.passages)
            for id in ids
        }
    )
    if distinct < len(ids):
        log.warning(
            "%d questions are repeats; the promise holds only if they recur like that in use",
            len(ids) - distinct,
        )
    return ids
