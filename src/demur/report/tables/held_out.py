"""A policy's promise, against what it does on questions that had no part in making it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from demur.calibration.from_run import served_score
from demur.core.plan import Arm, Plan
from demur.core.spec import GateSpec, ModelRole
from demur.errors import InputError, ModelError
from demur.evaluation.grading.awaiting import is_awaiting
from demur.evaluation.runs.folder import Run
from demur.evaluation.runs.results import ratio, results_at
from demur.evaluation.statistics.clustered import clustered_rate
from demur.evaluation.statistics.intervals import Estimate, rate
from demur.gate.connect import ROLE_SETTINGS
from demur.gate.parts import Part
from demur.gate.policy import Binding, Policy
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


@dataclass(frozen=True)
class Trial:
    policy: Policy
    model: str
    questions: int
    # Of the held-out questions that some threshold would answer.
    scores: list[float]
    correct: list[bool]
    # For checked answers: the question behind each of `scores`, and behind each of the others.
    clusters: Sequence[str] = ()
    other_clusters: Sequence[str] = ()
    # The answers that need no grader are the wrong ones, so none counts until all are graded.
    awaits_grades: bool = False
    # The name of the policy's part, if it has parts. `policy` then has that part's figures.
    part: str | None = None

    @property
    def released(self) -> list[bool]:
        graded = zip(self.scores, self.correct, strict=True)
        return [correct for score, correct in graded if score >= self.policy.threshold]

    def measured(self, answered: float, wrong: float) -> float | None:
        evidence = self.policy.evidence
        if evidence.measure == "cost":
            referrals = (self.questions - answered) * (evidence.referral_cost or 0)
            return ratio(wrong * (evidence.wrong_cost or 0) + referrals, self.questions)
        return ratio(wrong, answered if evidence.measure == "risk" else self.questions)

    @property
    def observed(self) -> Estimate:
        answered, wrong = len(self.released), self.released.count(False)
        if self.policy.evidence.measure == "cost":
            return Estimate(self.measured(answered, wrong))
        is_risk = self.policy.evidence.measure == "risk"
        if not self.clusters:
            return rate(wrong, answered if is_risk else self.questions)
        rows = [row for row in self._by_answer() if row[0] or not is_risk]
        return clustered_rate([row[0] and not row[1] for row in rows], [row[2] for row in rows])

    @property
    def coverage(self) -> Estimate:
        if not self.clusters:
            return rate(len(self.released), self.questions)
        rows = self._by_answer()
        return clustered_rate([row[0] for row in rows], [row[2] for row in rows])

    def _by_answer(self) -> list[tuple[bool, bool, str]]:
        """Whether each was released, whether it is right, and its question."""
        released = (score >= self.policy.threshold for score in self.scores)
        scored = zip(released, self.correct, self.clusters, strict=True)
        return [*scored, *((False, False, cluster) for cluster in self.other_clusters)]

    def worded(self, value: float) -> str:
        return f"{value:.4g}" if self.policy.evidence.measure == "cost" else percent(value)

    @property
    def verdict(self) -> str:
        observed, bound = self.observed, self.policy.evidence.bound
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
        return f"For {self.part}: {self._sentence}" if self.part else self._sentence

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
            f"On {wording.counted(self.questions, f'held-out {noun}')}, the policy's threshold of "
            f"{self.policy.threshold:.3g} {verb} {len(self.released):,}"
        )
        measures = _CHECK_MEASURES if checks else _MEASURES
        if self.observed.value is None:
            return f"{start}, so its promise is untested."
        return (
            f"{start}, and {self.worded(self.observed.value)} "
            f"{measures[self.policy.evidence.measure]}. It promised at most "
            f"{self.worded(self.policy.evidence.bound)}, so this is {self.verdict}."
        )


def policy_trials(study: Study, given: Policy | None) -> list[Trial]:
    """Of the given policy, or else of the one that each run was made under."""
    policies = ((run, given or run.manifest.policy) for run in study.distinct_runs)
    return [
        replace(_trial(run, alone, policy.bound_to), part=name)
        for run, policy in policies
        if policy and policy.bound_to
        for name, alone in _each_part(policy)
    ]


def _each_part(policy: Policy) -> list[tuple[str | None, Policy]]:
    def alone(part: Part) -> Policy:
        counts = part.model_dump(include={"bound", "questions", "answered", "wrong"})
        own = {"threshold": part.threshold, "evidence": policy.evidence.model_copy(update=counts)}
        return policy.model_copy(update=own | {"parts": [part]})

    return [(part.name, alone(part)) for part in policy.parts] or [(None, policy)]


def _trial(run: Run, policy: Policy, binding: Binding) -> Trial:
    gate = binding.plan.gate
    plan, index = _matching_arm(run, policy, gate)
    if is_awaiting(run, plan.model, index):
        return Trial(policy, plan.model, 0, [], [], awaits_grades=True)
    used = {*binding.calibrated_on, *(gate.blend.fitted_on if gate.blend else ())}
    questions, scores, correct = 0, [], []
    clusters: dict[bool, list[str]] = {True: [], False: []}
    needed: set[str] = set()
    recorded: set[str] = set()
    for result in results_at(run, plan, index, plan.arms[index].taus[0]):
        assessment, question = result.assessment, run.questions[result.id].question
        if assessment is None or result.outcome == "failed":
            continue
        try:
            policy.check(assessment)
        except ModelError as error:
            raise _refusal(run, "replies from another model or other parameters") from error
        if assessment.answer is not None:
            needed.update(gate.signal_names(bool(question.options)))
            recorded.update(assessment.recorded)
            if result.correct is None:
                continue
        group = run.questions[result.id].group_in(policy.by)
        if question.fingerprint in used or not policy.part_for(assessment.kind_of(question), group):
            continue
        if not policy.scored_alike(assessment):
            continue
        questions += 1
        if (score := served_score(assessment, gate, bool(question.options))) is not None:
            scores.append(score)
            correct.append(bool(result.correct))
        if gate.checks:
            clusters[score is not None].append(run.questions[result.id].cluster)
    if missing := needed - recorded:
        raise _refusal(run, f"no record of the signal {min(missing)}")
    return Trial(policy, plan.model, questions, scores, correct, clusters[True], clusters[False])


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
    arms = dict(enumerate(plan.arms))
    for name in ("variant", "keep", "max_needs"):
        value = getattr(bound, name)
        arms = {index: arm for index, arm in arms.items() if getattr(arm.gate, name) == value}
        if not arms:
            raise _refusal(run, f"another --{name.replace('_', '-')}")
    for index, arm in arms.items():
        for name, flag in (("style", "style"), ("top_k", "top-k"), ("room", "top-k")):
            if arm.gate.parameter(name) != bound.parameter(name):
                raise _refusal(run, f"another --{flag}")
        if (bound.checks or bound.cites) and arm.gate.steps != bound.steps:
            raise _refusal(run, "another --trim, or another release's check")
        if not bound.own_signals.items() <= arm.gate.own_signals.items():
            raise _refusal(run, "no record of the policy's own signals, as the same functions")
        same_score = (arm.gate.signal, arm.gate.blend) == (bound.signal, bound.blend)
        if arm.always_answer or (same_score and _lowest(arm) <= policy.threshold):
            return plan, index
    raise _refusal(run, "no answers below its own thresholds")


def _lowest(arm: Arm) -> float:
    return min(tau or 0 for tau in arm.taus)


def _refusal(run: Run, difference: str) -> InputError:
    return InputError(
        f"the policy does not apply to {run.folder}, which has {difference}; "
        "test it on a run made with demur eval --policy"
    )


def _row(trial: Trial) -> Row:
    answered, evidence = len(trial.released), trial.policy.evidence
    error_rate = ratio(trial.correct.count(False), len(trial.correct)) or 0
    return {
        "model": trial.model,
        **({"part": trial.part} if trial.part else {}),
        "threshold": trial.policy.threshold,
        "measure": evidence.measure,
        "questions": trial.questions,
        "answered": answered,
        "wrong": trial.released.count(False),
        "promised": evidence.bound,
        "observed": trial.observed,
        "random": trial.measured(answered, answered * error_rate),
        "expected_coverage": ratio(evidence.answered, evidence.questions),
        "coverage": trial.coverage,
        "verdict": trial.verdict,
    }


def policy_table(trials: Sequence[Trial]) -> ReportTable | None:
    tested = [trial for trial in trials if trial.questions]
    if not tested:
        return None
    costs = any(trial.policy.evidence.measure == "cost" for trial in tested)
    number = wording.thousandths if costs else percent
    return ReportTable(
        "policy",
        "Promised and observed",
        "Only questions of the policy's kind that were used neither to calibrate it nor to fit its "
        "blend. At random means releasing as many of the same candidate answers by lot.",
        [
            MODEL,
            *[Column("part", "Part")] * any(trial.part for trial in tested),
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
