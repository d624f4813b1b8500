"""One ledger's figures and warnings."""

from itertools import takewhile
from typing import Any, Literal

from pydantic import Field

from demur.conversation.reading import UNUSED_SOURCES
from demur.core.decision import Frozen
from demur.evaluation.statistics.independence import carried_by_a_few
from demur.gate.policy import Evidence
from demur.gate.searching import CHANGED, OTHER
from demur.gateway import monitor
from demur.gateway.guard.coverage import UNCERTIFIED_NOTES
from demur.gateway.monitor import WINDOW, AuditCounts, AuditEstimate
from demur.gateway.storage import samples, worklists
from demur.gateway.storage.records import UNCERTIFIED, GuardMode, Ledger
from demur.gateway.storage.samples import Audited, Traffic, UncheckedCount
from demur.gateway.storage.store import Store
from demur.gateway.verdict import Standing

# When scores are compared, a vetoed question ranks below all others.
_VETOED = -1.0
_RECENT = 20
_FEW_PROMPTS = 3
_ON_DOCUMENTS = {
    CHANGED: "The documents have changed since the policy was calibrated, as {} noted. Answers are "
    "still certified, but only marks made since the change show whether the promise holds.",
    OTHER: "These are other documents than the policy was calibrated on, as {} noted. The promise "
    "does not cover those answers. Calibrate again on these documents.",
}


class Alert(Frozen):
    kind: Literal["broken", "skipped", "repeats", "drift", "documents", "prompt", "dropped"]
    message: str


class GuardTraffic(Frozen):
    mode: GuardMode
    withheld: int = Field(description="Checked or not. In shadow mode: would have been withheld.")
    unchecked: list[UncheckedCount] = Field(description="These are no part of `traffic`.")
    dropped: int = Field(description="Replies that shadow mode had no room or time to check.")


class Overview(Standing):
    model: str
    threshold: float | None
    promise: str | None
    evidence: Evidence | None
    traffic: Traffic
    coverage: float | None
    reused: int = Field(
        description="Replies that a reviewer wrote. These are no part of `traffic`."
    )
    sampled: int = Field(description="Decisions in the audit sample.")
    unmarked: int
    counted: AuditCounts = Field(description="The sample up to its first unmarked item.")
    distinct: int = Field(description="The distinct questions in `counted`.")
    unjudged: int = Field(description="Answers in `counted` that nobody could judge, as wrong.")
    skipped: int = Field(description="Unmarked items that have a marked one after them.")
    first_skipped: str | None = Field(description="The id of the oldest.")
    estimate: AuditEstimate | None = Field(description="Of the promise's measure, or else of risk.")
    first_scores: list[float | None]
    recent_scores: list[float | None]
    warnings: list[Alert]
    guard: GuardTraffic | None = Field(description="Null without --guard.")


def overview(store: Store, ledger: Ledger, standing: Standing, audit: list[Audited]) -> Overview:
    policy = ledger.policy
    promise = policy.evidence if policy else None
    traffic = samples.traffic(store, ledger.id)
    counted = list(takewhile(lambda item: not item.is_skipped, audit))
    answers = [item for item in counted if item.answered]
    tally = AuditCounts(len(counted), len(answers), sum(not item.correct for item in answers))
    skipped = [item.id for item in audit if item.is_skipped]
    windows, begun = divmod(traffic.questions, WINDOW)
    first = samples.scores(store, ledger.id, count=WINDOW)
    recent = samples.scores(store, ledger.id, count=begun + WINDOW, up_to=traffic.latest_number)
    guard = _guard_traffic(store, ledger, traffic)
    return Overview(
        **dict(standing),
        model=ledger.plan.model,
        threshold=ledger.plan.arms[0].taus[0],
        promise=policy.promise if policy else None,
        evidence=promise,
        traffic=traffic,
        coverage=traffic.answered / traffic.questions if traffic.questions else None,
        reused=samples.reused(store, ledger.id),
        sampled=samples.audit_size(store, ledger.id),
        unmarked=worklists.waiting(store, "mark").get(ledger.id, 0),
        counted=tally,
        distinct=len({item.asked for item in counted}),
        unjudged=sum(item.correct is None for item in answers),
        skipped=len(skipped),
        first_skipped=next(iter(skipped), None),
        estimate=monitor.estimate(tally, promise),
        first_scores=[row.score for row in first] if windows > 1 else [],
        recent_scores=[row.score for row in recent[:WINDOW]],
        warnings=[
            *_of_the_audit(standing, audit, len(skipped)),
            *_documents(store, ledger),
            *(_of_the_app(store, ledger, guard) if guard else []),
            *_drift(first, recent[begun:], windows, promise),
        ],
        guard=guard,
    )


def _guard_traffic(store: Store, ledger: Ledger, traffic: Traffic) -> GuardTraffic | None:
    if ledger.guard is None:
        return None
    unchecked = samples.unchecked(store, ledger.id)
    return GuardTraffic(
        mode=ledger.guard,
        withheld=traffic.abstained + sum(one.declined for one in unchecked),
        unchecked=unchecked,
        dropped=samples.dropped(store, ledger.id),
    )


def _of_the_app(store: Store, ledger: Ledger, guard: GuardTraffic) -> list[Alert]:
    messages = []
    if ledger.policy and (apart := store.ledgers().get(ledger.id + UNCERTIFIED)):
        notes = samples.latest_notes(store, [ledger.id, apart.id], _RECENT)
        messages = [
            f"{count} of the last {len(notes)} checked replies were {note}. The promise does not "
            f"cover them. They are counted under {apart.name}."
            for note in UNCERTIFIED_NOTES
            if (count := sum(note in own for own in notes))
        ]
    apps = samples.latest_apps(store, ledger.id, _RECENT)
    if (prompts := len({app.prompt for app in apps})) > max(len(apps) // 2, _FEW_PROMPTS):
        messages.append(
            f"The last {len(apps)} checked replies had {prompts} different prompts, and a policy "
            "covers only prompts that it has seen. Put the sources in a --context-tag, or mark "
            "what else changes with --varies."
        )
    if count := samples.noting(
        store, [ledger.id, ledger.id + UNCERTIFIED], UNUSED_SOURCES, _RECENT
    ):
        messages.append(f"In {count} of the latest requests, {UNUSED_SOURCES}.")
    alerts = [Alert(kind="prompt", message=message) for message in messages]
    if guard.dropped:
        message = (
            f"Replies came faster than they could be checked, and {guard.dropped:,} went "
            "unchecked. Raise --max-requests for bursts, or add a replica."
        )
        alerts.append(Alert(kind="dropped", message=message))
    return alerts


def _of_the_audit(standing: Standing, audit: list[Audited], skipped: int) -> list[Alert]:
    alerts = []
    if standing.verdict == "broken":
        remedy = "Export the audit since the break, and calibrate again."
        alerts.append(Alert(kind="broken", message=f"{standing.basis} {remedy}"))
    if skipped:
        items = "1 audit item was" if skipped == 1 else f"{skipped:,} audit items were"
        message = f"{items} skipped, so later marks are not in the estimate or the export's count."
        alerts.append(Alert(kind="skipped", message=message))
    marked = [(one.asked, one.correct) for one in audit if one.answered and one.correct is not None]
    if few := carried_by_a_few(marked):
        message = (
            f"In the audit, {few}. Repeats count, because people did ask them, but these figures "
            "say little about other questions."
        )
        alerts.append(Alert(kind="repeats", message=message))
    return alerts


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
