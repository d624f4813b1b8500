"""One ledger's figures and warnings."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal

from pydantic import Field

from demur.conversation.reading import UNUSED_SOURCES
from demur.core.decision import Frozen
from demur.desk import monitor, samples, worklists
from demur.desk.audit import Audit, Audited
from demur.desk.monitor import WINDOW, AuditCounts, AuditEstimate
from demur.desk.samples import Traffic, UncheckedCount
from demur.desk.verdict import Standing
from demur.evaluation.statistics.independence import carried_by_a_few
from demur.gate.certifying import NOT_CERTIFIED
from demur.gate.policy import Evidence
from demur.gate.searching import CHANGED
from demur.gateway.service import BROKEN
from demur.gateway.storage.records import UNCERTIFIED, GuardMode, Ledger
from demur.gateway.storage.store import Store
from demur.guard.losses import dropped_in

# When scores are compared, a vetoed question ranks below all others.
_VETOED = -1.0
_RECENT = 20
_FEW_PROMPTS = 3


class Alert(Frozen):
    kind: Literal[
        "broken", "skipped", "repeats", "drift", "documents", "prompt", "uncertified", "dropped"
    ]
    message: str


class GuardTraffic(Frozen):
    mode: GuardMode
    withheld: int = Field(description="Checked or not. In shadow mode: would have been withheld.")
    unchecked: list[UncheckedCount] = Field(description="These are no part of `traffic`.")
    dropped: int = Field(description="Replies that shadow mode did not draw, or lost.")
    share: float = Field(description="The lowest share of replies that it has drawn.")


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
    distinct: int | None = Field(
        description="The questions in `counted`. Null once some are purged."
    )
    unjudged: int = Field(description="Answers in `counted` that nobody could judge, as wrong.")
    skipped: int = Field(description="Unmarked items that have a marked one after them.")
    first_skipped: str | None = Field(description="The id of the oldest.")
    estimate: AuditEstimate | None = Field(description="Of the promise's measure, or else of risk.")
    first_scores: list[float | None]
    recent_scores: list[float | None]
    warnings: list[Alert]
    guard: GuardTraffic | None = Field(description="Null without --guard.")


def overview(store: Store, ledger: Ledger, standing: Standing, whole: Audit) -> Overview:
    policy, audit = ledger.policy, whole.items
    promise = policy.evidence if policy else None
    traffic, unchecked, reused = samples.traffic(store, ledger.id)
    sampled, share = samples.audit_size_and_share(store, ledger.id)
    counted = list(takewhile(lambda item: not item.is_skipped, audit))
    answers = [item for item in counted if item.answered]
    tally = AuditCounts(len(counted), len(answers), sum(not item.correct for item in answers))
    asked = {item.asked for item in counted}
    skipped = [item.id for item in audit if item.is_skipped]
    windows, begun = divmod(whole.purged.questions + traffic.questions, WINDOW)
    kept = (row.score for row in samples.scores(store, ledger.id, count=WINDOW))
    first = [*whole.purged.first_scores, *kept][:WINDOW]
    recent = samples.scores(store, ledger.id, count=begun + WINDOW, up_to=traffic.latest_number)
    guard = ledger.guard and GuardTraffic(
        mode=ledger.guard,
        withheld=traffic.abstained + sum(one.declined for one in unchecked),
        unchecked=unchecked,
        dropped=dropped_in(store, ledger.id),
        share=share,
    )
    return Overview(
        **dict(standing),
        model=ledger.plan.model,
        threshold=ledger.plan.arms[0].taus[0],
        promise=policy.promise if policy else None,
        evidence=promise,
        traffic=traffic,
        coverage=traffic.answered / traffic.questions if traffic.questions else None,
        reused=reused,
        sampled=sampled,
        unmarked=worklists.waiting(store, "mark").get(ledger.id, 0),
        counted=tally,
        distinct=None if None in asked else len(asked),
        unjudged=sum(item.correct is None for item in answers),
        skipped=len(skipped),
        first_skipped=next(iter(skipped), None),
        estimate=monitor.estimate(tally, promise),
        first_scores=first if windows > 1 else [],
        recent_scores=[row.score for row in recent[:WINDOW]],
        warnings=[
            *_of_the_audit(standing, audit, len(skipped)),
            *_of_the_notes(store, ledger, standing),
            *(_of_the_app(store, ledger, guard) if guard else []),
            *_drift(first, recent[begun:], windows, promise),
        ],
        guard=guard,
    )


def _of_the_app(store: Store, ledger: Ledger, guard: GuardTraffic) -> Iterator[Alert]:
    apps = samples.latest_apps(store, ledger.id, _RECENT)
    if (prompts := len({app.prompt for app in apps})) > max(len(apps) // 2, _FEW_PROMPTS):
        message = (
            f"The last {len(apps)} checked replies had {prompts} different prompts, and a policy "
            "covers only prompts that it has seen. Put the sources in a --context-tag, or mark "
            "what else changes with --varies."
        )
        yield Alert(kind="prompt", message=message)
    if guard.dropped:
        message = f"{guard.dropped:,} replies went unchecked."
        if guard.share < 1:
            message += (
                " They came faster than they could be checked, so the audit and its export are a "
                f"random {guard.share:.1%} of all replies. For more, add a replica."
            )
        else:
            message += " The gateway stopped, or its database failed, before their checks ended."
        yield Alert(kind="dropped", message=message)


def _of_the_audit(standing: Standing, audit: list[Audited], skipped: int) -> Iterator[Alert]:
    if standing.verdict == "broken":
        remedy = "No answer is certified. Export the audit since the break, and calibrate again."
        yield Alert(kind="broken", message=f"{standing.basis} {remedy}")
    if skipped:
        items = "1 audit item was" if skipped == 1 else f"{skipped:,} audit items were"
        message = f"{items} skipped, so later marks are not in the estimate or the export's count."
        yield Alert(kind="skipped", message=message)
    marked = [
        (one.asked, one.correct)
        for one in audit
        if one.asked and one.answered and one.correct is not None
    ]
    if few := carried_by_a_few(marked):
        message = (
            f"In the audit, {few}. Repeats count, because people did ask them, but these figures "
            "say little about other questions."
        )
        yield Alert(kind="repeats", message=message)


def _of_the_notes(store: Store, ledger: Ledger, standing: Standing) -> Iterator[Alert]:
    # What is not certified goes to the second ledger, and the first must say why.
    latest = samples.latest_notes(store, [ledger.id, ledger.id + UNCERTIFIED], _RECENT)
    shown = [BROKEN] if standing.broken_at else []
    for note, count in Counter(note for notes in latest for note in notes).items():
        some = f"{count} of the last {len(latest)} decisions"
        if note == CHANGED and ledger.policy:
            message = (
                f"The documents have changed since the policy was calibrated, as {some} noted. "
                "Answers are still certified, but only marks made since the change show whether "
                "the promise holds."
            )
            yield Alert(kind="documents", message=message)
        elif note == UNUSED_SOURCES:
            yield Alert(kind="prompt", message=f"In {some}, {note}.")
        elif ledger.policy and note.startswith(NOT_CERTIFIED) and note not in shown:
            message = f"{some} were {note}."
            yield Alert(kind="prompt" if ledger.guard else "uncertified", message=message)


def _drift(
    first: list[float | None], latest: list[Any], window: int, promise: Evidence | None
) -> Iterator[Alert]:
    if len(latest) < WINDOW:
        return
    messages = []
    answered = sum(row.outcome == "answered" for row in latest)
    if promise and monitor.coverage_differs(answered, promise, window):
        messages.append(
            f"{answered / WINDOW:.0%} were answered, against "
            f"{promise.answered / promise.questions:.0%} at calibration"
        )
    if window > 1 and monitor.scores_differ(
        _scores(first), _scores([row.score for row in latest]), window
    ):
        messages.append("the scores are unlike those of the first window")
    if messages:
        message = (
            f"Scores have drifted. In the latest window of {WINDOW} questions, "
            f"{', and '.join(messages)}. Mark the audit to see whether risk has moved too."
        )
        yield Alert(kind="drift", message=message)


def _scores(scores: list[float | None]) -> list[float]:
    return [_VETOED if score is None else score for score in scores]
