"""From an assessment and a threshold to a decision, with its reason in one sentence."""

from demur.core.assessment import Assessment
from demur.core.decision import Decision, Usage
from demur.core.question import Question
from demur.core.scores import compared
from demur.steps.signals.catalogue import signal_named


def release(
    question: Question,
    assessment: Assessment,
    threshold: float | None,
    usage: Usage,
    *,
    certified: bool,
) -> Decision:
    outcome, cause = assessment.outcome_at(threshold)
    scored = outcome == "answered" or cause == "low_score"
    return Decision(
        id=question.id,
        question=question.text,
        outcome=outcome,
        answer=assessment.answer if outcome == "answered" else None,
        label=assessment.label if outcome == "answered" else None,
        score=_score(assessment) if scored else None,
        threshold=threshold,
        certified=certified,
        reason=reason_at(assessment, threshold),
        cause=cause,
        claims=assessment.claims,
        signals=assessment.signals if scored else [],
        notes=[*assessment.notes, *(f"the service refused {name}" for name in assessment.dropped)],
        usage=usage,
    )


def _score(assessment: Assessment) -> float | None:
    return assessment.early_score if assessment.score is None else assessment.score


def reason_at(assessment: Assessment, threshold: float | None) -> str:
    outcome, cause = assessment.outcome_at(threshold)
    if assessment.stop and cause != "low_score":
        return assessment.stop.reason
    score = _score(assessment)
    if score is None or threshold is None:
        return "this baseline has no gate"
    reason = f"{assessment.score_name} {compared(score, threshold)}"
    worst = min(assessment.signals, key=lambda signal: signal.contribution or 0)
    if outcome == "abstained" and (worst.contribution or 0) < 0:
        reason += f", mostly because {signal_named(worst.name).doubt}"
    return reason
