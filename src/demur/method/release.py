"""From an assessment and a threshold to a decision, with its reason in one sentence."""

from demur.method.assessment import Assessment
from demur.method.decision import Decision, Usage
from demur.method.gates import compared
from demur.method.question import Question
from demur.method.signals.catalogue import SIGNALS


def decide(
    question: Question, assessment: Assessment, tau: float | None, usage: Usage, *, certified: bool
) -> Decision:
    outcome, cause = assessment.outcome_at(tau)
    scored = outcome == "answered" or cause == "low_score"
    return Decision(
        id=question.id,
        question=question.text,
        outcome=outcome,
        answer=assessment.answer if outcome == "answered" else None,
        label=assessment.label if outcome == "answered" else None,
        score=_score(assessment) if scored else None,
        threshold=tau,
        certified=certified,
        reason=reason_at(assessment, tau),
        cause=cause,
        claims=assessment.claims,
        signals=assessment.signals if scored else [],
        notes=[*assessment.notes, *(f"the service refused {name}" for name in assessment.dropped)],
        usage=usage,
    )


def _score(assessment: Assessment) -> float | None:
    return assessment.early_score if assessment.score is None else assessment.score


def reason_at(assessment: Assessment, tau: float | None) -> str:
    outcome, cause = assessment.outcome_at(tau)
    if assessment.stop and cause != "low_score":
        return assessment.stop.reason
    score = _score(assessment)
    if score is None or tau is None:
        return "this baseline has no gate"
    reason = f"{assessment.score_name} {compared(score, tau)}"
    worst = min(assessment.signals, key=lambda signal: signal.contribution or 0)
    if outcome == "abstained" and (worst.contribution or 0) < 0:
        reason += f", mostly because {SIGNALS[worst.name].doubt}"
    return reason
