"""A policy's promise, against what it does on questions that had no part in making it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from demur.calibration.from_run import served_score
from demur.core.plan import Plan
from demur.core.spec import GateSpec, ModelRole
from demur.errors import InputError, ModelError
from demur.evaluation.grading.awaiting import is_awaiting
from demur.evaluation.resuming import settings_of
from demur.evaluation.runs.folder import Run
from demur.evaluation.runs.results import ratio, results_at
from demur.evaluation.statistics.clustered import clustered_rate
from demur.evaluation.statistics.intervals import Estimate
from demur.gate.parts import Part
from demur.gate.policy import Binding, Policy
from demur.gate.resolve import ROLE_SETTINGS
from demur.gate.searching import OTHER, collection_in, drift
from demur.report import wording
from demur.report.parts import MODEL, Column, ReportTable, Row
from demur.report.studies.study import Study
from demur.report.wording import percent
from demur.steps.signals.catalogue import uses_tokens

_MEASURES = {
    "risk": "of its answers were wrong",
    "hr": "of the questions got a wrong answer",
    "cost": "was the mean cost of a question",
}
_CHECK_MEASURES = {
    "risk": "of those held an unsupported sentence",
    "hr": "of all were released with an unsupported sentence",
    "cost": "was the mean cost of an answer",
}
_ROLES: dict[ModelRole, str] = {"retriever": "search", "ranker": "ranker", "reader": "reader"}
# As when a policy is served, a model may have moved, and a folder may have moved or been edited.
_MAY_DIFFER = {"endpoint", "folder", "digest", "sample"}


class HeldOut(NamedTuple):
    # None where no threshold would release an answer.
    score: float | None
    correct: bool
    is_released: bool
    # The same for checked answers to one question, which are not independent.
    cluster: str


@dataclass(frozen=True)
class Trial:
    """One part of a policy, on the held-out questions that it covers."""

    policy: Policy
    part: Part
    model: str
    questions: list[HeldOut]
    # Nothing is tested until all answers are graded, since those graded so far are no fair sample.
    awaits_grades: bool

    @property
    def scores(self) -> list[float]:
        return [one.score for one in self.questions if one.score is not None]

    @property
    def answered(self) -> int:
        return sum(one.is_released for one in self.questions)

    @property
    def wrong(self) -> int:
        return sum(one.is_released and not one.correct for one in self.questions)

    @property
    def risk_of_candidates(self) -> float:
        wrong = sum(one.score is not None and not one.correct for one in self.questions)
        return ratio(wrong, len(self.scores)) or 0

    def measured(self, wrong: float) -> float | None:
        """What the policy bounds, if this many of its answers are wrong."""
        evidence, total = self.policy.evidence, len(self.questions)
        if evidence.measure == "cost":
            referrals = (total - self.answered) * (evidence.referral_cost or 0)
            return ratio(wrong * (evidence.wrong_cost or 0) + referrals, total)
        return ratio(wrong, self.answered if evidence.measure == "risk" else total)

    @property
    def observed(self) -> Estimate:
        if (measure := self.policy.evidence.measure) == "cost":
            return Estimate(self.measured(self.wrong))
        counted = (one for one in self.questions if one.is_released or measure == "hr")
        return clustered_rate((one.is_released and not one.correct, one.cluster) for one in counted)

    def worded(self, value: float) -> str:
        return f"{value:.4g}" if self.policy.evidence.measure == "cost" else percent(value)

    @property
    def verdict(self) -> str:
        observed, bound = self.observed, self.part.bound
        if observed.value is None:
            return "untested"
        if observed.value <= bound:
            return "within the promise"
        if observed.low is None:
            return "above the promise"
        if observed.low <= bound:
            return "above the promise, by no more than chance allows"
        return "above the promise, by more than chance allows"

    @property
    def sentence(self) -> str:
        return f"For {self.part.name}: {self._sentence}" if self.policy.parts else self._sentence

    @property
    def _sentence(self) -> str:
        if self.awaits_grades:
            return "The policy is untested here until the answers are graded."
        if not self.questions:
            return (
                "The policy is untested here: no question of its kind was held out from "
                "calibrating and fitting it. Run demur eval on other questions."
            )
        checks = self.policy.gate is not None and self.policy.gate.checks
        noun, verb = ("answer", "released") if checks else ("question", "answered")
        start = (
            f"On {wording.counted(len(self.questions), f'held-out {noun}')}, the policy's "
            f"threshold of {self.part.threshold:.3g} {verb} {self.answered:,}"
        )
        measures = _CHECK_MEASURES if checks else _MEASURES
        if self.observed.value is None:
            return f"{start}, so its promise is untested."
        return (
            f"{start}, and {self.worded(self.observed.value)} "
            f"{measures[self.policy.evidence.measure]}. It promised at most "
            f"{self.worded(self.part.bound)}, so this is {self.verdict}."
        )


def policy_trials(study: Study, given: Policy | None) -> list[Trial]:
    """Of the given policy, or else of the one that each run was made under."""
    trials = []
    for run in study.distinct_runs:
        if (policy := given or run.manifest.policy) and policy.bound_to:
            trials += _trials(run, policy, policy.bound_to)
    return trials


def _trials(run: Run, policy: Policy, binding: Binding) -> list[Trial]:
    gate = binding.plan.gate
    plan, index = _matching_arm(run, policy, gate)
    awaits = is_awaiting(run, plan.model, index)
    parts = policy.parts or list(filter(None, [policy.part_for(binding.kinds[0], None)]))
    trials = [Trial(policy, part, plan.model, [], awaits) for part in parts]
    used = {*binding.calibrated_on, *(gate.blend.fitted_on if gate.blend else ())}
    needed: set[str] = set()
    recorded: set[str] = set()
    for result in () if awaits else results_at(run, plan, index, plan.arms[index].taus[0]):
        assessment, example = result.assessment, result.example
        choice = bool(example.question.options)
        if result.outcome == "failed" or (assessment.answer is not None and result.correct is None):
            continue
        try:
            policy.check(assessment)
        except ModelError as error:
            raise _refusal(run, "replies from another model or other parameters") from error
        if assessment.answer is not None:
            needed.update(gate.signal_names(choice))
            recorded.update(assessment.recorded)
        part = policy.part_for(assessment.kind_of(example.question), example.group_in(policy.by))
        if part and policy.scored_alike(assessment) and example.question.fingerprint not in used:
            score = served_score(assessment, gate, choice)
            is_released = score is not None and score >= part.threshold
            cluster = example.cluster if gate.checks else example.id
            held_out = HeldOut(score, bool(result.correct), is_released, cluster)
            trials[parts.index(part)].questions.append(held_out)
    if missing := needed - recorded:
        raise _refusal(run, f"no record of the signal {min(missing)}")
    return trials


def _matching_arm(run: Run, policy: Policy, bound: GateSpec) -> tuple[Plan, int]:
    plan = next((plan for plan in run.manifest.plans if plan.model == bound.model), None)
    if plan is None:
        raise _refusal(run, f"no results of {bound.model}")
    for role, word in (ROLE_SETTINGS | _ROLES).items():
        ran, measured = plan.gate.identities.get(role, {}), bound.identities.get(role, {})
        for name in sorted((ran.keys() | measured.keys()) - _MAY_DIFFER):
            if ran.get(name) != measured.get(name):
                raise _refusal(run, f"another {name} of the {word}")
    folders = (collection_in(one.identities.get("retriever")) for one in (bound, plan.gate))
    if drift(*folders) == OTHER:
        raise _refusal(run, "other documents")
    if not bound.has_prompts(plan.gate.templates):
        raise _refusal(run, "other prompts")
    if uses_tokens(bound.signal_names()) and plan.gate.logprobs != bound.logprobs:
        raise _refusal(run, "another setting for token probabilities")
    arms = [one for one in enumerate(plan.arms) if one[1].gate.variant == bound.variant]
    if not arms:
        raise _refusal(run, "another --variant")
    for index, arm in arms:
        for name, value in settings_of(bound).items():
            if settings_of(arm.gate)[name] != value:
                raise _refusal(run, f"another --{name.replace('_', '-')}")
        if (bound.checks or bound.cites) and arm.gate.steps != bound.steps:
            raise _refusal(run, "another release's check")
        if not bound.own_signals.items() <= arm.gate.own_signals.items():
            raise _refusal(run, "no record of the policy's own signals, as the same functions")
        same_score = (arm.gate.signal, arm.gate.blend) == (bound.signal, bound.blend)
        lowest = min(tau or 0 for tau in arm.taus)
        if arm.always_answer or (same_score and lowest <= policy.lowest_threshold):
            return plan, index
    raise _refusal(run, "no answers below its own thresholds")


def _refusal(run: Run, difference: str) -> InputError:
    return InputError(
        f"the policy does not apply to {run.folder}, which has {difference}; "
        "test it on a run made with demur eval --policy"
    )


def _row(trial: Trial) -> Row:
    part = trial.part
    return {
        "model": trial.model,
        **({"part": part.name} if trial.policy.parts else {}),
        "threshold": part.threshold,
        "measure": trial.policy.evidence.measure,
        "questions": len(trial.questions),
        "answered": trial.answered,
        "wrong": trial.wrong,
        "promised": part.bound,
        "observed": trial.observed,
        "random": trial.measured(trial.answered * trial.risk_of_candidates),
        "expected_coverage": ratio(part.answered, part.questions),
        "coverage": clustered_rate((one.is_released, one.cluster) for one in trial.questions),
        "verdict": trial.verdict,
    }


def policy_table(trials: Sequence[Trial]) -> ReportTable:
    tested = [trial for trial in trials if trial.questions]
    costs = any(trial.policy.evidence.measure == "cost" for trial in tested)
    number = wording.thousandths if costs else percent
    return ReportTable(
        "policy",
        "Promised and observed",
        "Only questions of the policy's kind that were used neither to calibrate it nor to fit its "
        "blend. At random means releasing as many of the same candidate answers by lot.",
        [
            MODEL,
            Column("part", "Part"),
            Column("threshold", "Threshold", wording.thousandths),
            Column("questions", "Held out", wording.whole),
            Column("promised", "Promised at most", number),
            Column("observed", "Observed", number),
            Column("random", "At random", number),
            Column("expected_coverage", "Expected coverage", percent),
            Column("coverage", "Coverage", percent),
            Column("verdict", "Verdict"),
        ],
        [_row(trial) for trial in tested],
    )
