"""One ledger's figures and warnings."""

from typing import Any, Literal

from pydantic import Field

from demur.core.decision import Frozen
from demur.gate.policy import Evidence
from demur.gate.searching import CHANGED, OTHER
from demur.gateway import monitor
from demur.gateway.monitor import WINDOW, AuditCounts, AuditEstimate
from demur.gateway.storage import samples
from demur.gateway.storage.records import UNCERTIFIED, Ledger, read_mark
from demur.gateway.storage.samples import Traffic
from demur.gateway.storage.store import Store

# When scores are compared, a vetoed question ranks below all others.
_VETOED = -1.0
_RECENT = 20
_ON_DOCUMENTS = {
    CHANGED: "The documents have changed since the policy was calibrated, as {} noted. Answers are "
    "still certified, but only marks made since the change show whether the promise holds.",
    OTHER: "These are other documents than the policy was calibrated on, as {} noted. The promise "
    "does not cover those answers. Calibrate again on these documents.",
}


class Alert(Frozen):
    kind: Literal["broken", "drift", "documents"]
    message: str


class Overview(Frozen):
    model: str
    threshold: float | None
    promise: str | None
    evidence: Evidence | None
    traffic: Traffic
    coverage: float | None
    sampled: int = Field(description="Decisions in the audit sample.")
    unmarked: int
    counted: AuditCounts = Field(description="The sample up to its first unmarked item.")
    estimate: AuditEstimate | None = Field(description="Of the promise's measure, or else of risk.")
    first_scores: list[float | None]
    recent_scores: list[float | None]
    warnings: list[Alert]


def overview(store: Store, ledger: Ledger) -> Overview:
    policy = ledger.policy
    promise = policy.evidence if policy else None
    traffic = samples.traffic(store, ledger.id)
    running = monitor.tallies(
        [
            (outcome == "answered", bool(mark) and not read_mark(mark).correct)
            for outcome, mark in samples.counted_audit(store, ledger.id, "outcome", "mark")
        ]
    )
    windows, begun = divmod(traffic.questions, WINDOW)
    first = samples.scores(store, ledger.id, count=WINDOW)
    recent = samples.scores(store, ledger.id, count=begun + WINDOW, up_to=traffic.latest_number)
    return Overview(
        model=ledger.plan.model,
        threshold=ledger.plan.arms[0].taus[0],
        promise=policy.promise if policy else None,
        evidence=promise,
        traffic=traffic,
        coverage=traffic.answered / traffic.questions if traffic.questions else None,
        sampled=samples.audit_size(store, ledger.id),
        unmarked=store.waiting("mark").get(ledger.id, 0),
        counted=running[-1],
        estimate=monitor.estimate(running[-1], promise),
        first_scores=[row.score for row in first] if windows > 1 else [],
        recent_scores=[row.score for row in recent[:WINDOW]],
        warnings=[
            *_broken(running, promise),
            *_documents(store, ledger),
            *_drift(first, recent[begun:], windows, promise),
        ],
    )


def _broken(running: list[AuditCounts], promise: Evidence | None) -> list[Alert]:
    stretch = promise and monitor.broken_over(running, promise)
    if not stretch:
        return []
    message = (
        f"The promise is broken. Of the last {stretch.questions:,} audited questions, "
        f"{stretch.answered:,} were answered, {stretch.wrong:,} of them wrongly. "
        "Export the audit and calibrate again."
    )
    return [Alert(kind="broken", message=message)]


def _documents(store: Store, ledger: Ledger) -> list[Alert]:
    if not ledger.plan.gate.searches:
        return []
    # With other documents, all decisions go to the second ledger, and the first must say why.
    notes = samples.latest_notes(store, [ledger.id, ledger.id + UNCERTIFIED], _RECENT)
    return [
        Alert(kind="documents", message=text.format(f"{count} of the last {len(notes)} decisions"))
        for note, text in _ON_DOCUMENTS.items()
        if (count := sum(note in own for own in notes))
    ]


def _drift(
    first: list[Any], latest: list[Any], window: int, promise: Evidence | None
) -> list[Alert]:
    if len(latest) < WINDOW:
        return []
    messages = []
    answered = sum(row.outcome == "answered" for row in latest)
    if promise and monitor.coverage_differs(answered, promise, window):
        messages.append(
            f"{answered / WINDOW:.0%} were answered, against "
            f"{promise.answered / promise.questions:.0%} at calibration"
        )
    if window > 1 and monitor.scores_differ(_scores(first), _scores(latest), window):
        messages.append("the scores are unlike those of the first window")
    if not messages:
        return []
    message = (
        f"Scores have drifted. In the latest window of {WINDOW} questions, "
        f"{', and '.join(messages)}. Mark the audit to see whether risk has moved too."
    )
    return [Alert(kind="drift", message=message)]


def _scores(rows: list[Any]) -> list[float]:
    return [_VETOED if row.score is None else row.score for row in rows]
