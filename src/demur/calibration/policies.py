"""From a pool to a policy, or to the reason why there is none."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from demur.calibration.certify import Certificate, certify, cheapest, shortfall
from demur.calibration.pool import Pool, Sample, distinct_in
from demur.calibration.promise import listed, percent, promise_of
from demur.calibration.target import Target
from demur.errors import DemurError, InputError, setting
from demur.evaluation.statistics.independence import carried_by_a_few
from demur.gate.parts import Part
from demur.gate.policy import Evidence, Policy, warn_of_corrections

log = logging.getLogger(__name__)


class OutOfReach(DemurError):
    """No threshold can be certified for the target, on these labels.

    `best_risk` is the lowest target that they do certify, and `more_labels` about how many more
    would give an even chance of yours. Either may be None.

    >>> try:
    ...     calibrate([0.9] * 20, [True] * 20, max_risk=0.01)
    ... except OutOfReach as error:
    ...     error.best_risk > 0.01
    True
    """

    def __init__(
        self, message: str, best_risk: float | None = None, more_labels: int | None = None
    ) -> None:
        super().__init__(message)
        self.best_risk = best_risk
        self.more_labels = more_labels


@dataclass(frozen=True)
class Division:
    """Which of a pool's samples share the confidence. Their sizes decide it, and no label does."""

    pool: Pool
    target: Target
    # Largest first. There is at least one, even if it is too small.
    tried: list[Sample]
    too_small: list[Sample]
    ungrouped: list[Sample]

    @property
    def each(self) -> Target:
        return self.target.shared_by(len(self.tried))


def divide(pool: Pool, target: Target) -> Division:
    def size(sample: Sample) -> int:
        return len(sample.draws) if target.max_risk is None else sample.scored

    ungrouped = [sample for sample in pool.samples if pool.by and not sample.group]
    grouped = [sample for sample in pool.samples if sample.group or not pool.by]
    if not grouped:
        raise InputError(f"no row has a {pool.by}; give {setting('by')} another column")
    ranked = sorted(grouped, key=size, reverse=True)
    enough = (size(one) >= target.shared_by(n).fewest_rows for n, one in enumerate(ranked, 1))
    count = max(sum(enough), 1)
    return Division(pool, target, ranked[:count], ranked[count:], ungrouped)


def certified(division: Division) -> Policy:
    results = [(sample, _part_or_reason(sample, division.each)) for sample in division.tried]
    return policy_of(division, results)


def part_of(sample: Sample, found: Certificate, bound: float) -> Part:
    return Part(
        group=sample.group, kind=sample.kind, name=sample.name, bound=bound, **asdict(found)
    )


def _part_or_reason(sample: Sample, target: Target) -> Part | OutOfReach:
    if target.limit is not None:
        found = certify(
            *sample.arrays,
            max_risk=target.limit,
            confidence=target.confidence,
            measure=target.measure,
        )
        if found is None:
            return _out_of_reach(sample, target, target.limit)
        return part_of(sample, found, target.limit)
    best = cheapest(
        *sample.arrays,
        wrong_cost=target.wrong_cost or 0.0,
        referral_cost=target.referral_cost or 0.0,
        confidence=target.confidence,
    )
    if best.threshold is None:
        return OutOfReach("referring every question costs less than answering at any threshold")
    counts = Certificate(best.threshold, best.questions, best.answered, best.wrong)
    return part_of(sample, counts, best.cost_bound)


def _out_of_reach(sample: Sample, target: Target, limit: float) -> OutOfReach:
    gap = shortfall(
        *sample.arrays, max_risk=limit, confidence=target.confidence, measure=target.measure
    )
    best = "No target can be certified on these labels"
    if gap.best_risk is not None:
        best = (
            f"The best that these labels certify is {percent(gap.best_risk)}, answering "
            f"{gap.best_coverage or 0:.0%} of questions (for a target picked now, use fresh labels)"
        )
    more = "More labels are unlikely to help: the score must tell right from wrong better"
    if gap.more_labels is not None:
        more = (
            f"About {gap.more_labels:,} more labels would give an even chance of {percent(limit)}"
        )
    return OutOfReach(
        f"{percent(limit)} wrong is out of reach at {percent(target.confidence)} confidence. "
        f"{best}. {more}.",
        gap.best_risk,
        gap.more_labels,
    )


def policy_of(division: Division, results: Sequence[tuple[Sample, Part | OutOfReach]]) -> Policy:
    """`results` has one for each sample that was tried. Raises the first if none is a part."""
    pool, target = division.pool, division.target
    kept = [(sample, part) for sample, part in results if isinstance(part, Part)]
    refused = [(sample, why) for sample, why in results if isinstance(why, OutOfReach)]
    _warn_of_the_left_out(division, refused if kept else refused[1:])
    if not kept:
        sample, why = refused[0]
        about = f"{_sized(sample)}: " if len(pool.samples) > 1 else ""
        raise OutOfReach(f"{about}{why}", why.best_risk, why.more_labels)
    for sample, part in kept:
        _warn_of_repeats(sample, part)
    parts = [part for _, part in kept]
    evidence = Evidence(
        measure="cost" if target.limit is None else target.measure,
        bound=max(part.bound for part in parts),
        confidence=target.confidence,
        wrong_cost=target.wrong_cost,
        referral_cost=target.referral_cost,
        graded_by=pool.graded_by,
        questions=sum(part.questions for part in parts),
        answered=sum(part.answered for part in parts),
        wrong=sum(part.wrong for part in parts),
    )
    distinct = distinct_in(draw for sample, _ in kept for draw in sample.draws)
    left_out = [*(sample for sample, _ in refused), *division.too_small, *division.ungrouped]
    names = [part.name for part in parts], list(map(_sized, left_out))
    kinds = list(dict.fromkeys(part.kind for part in parts))
    policy = Policy(
        threshold=max(part.threshold for part in parts),
        promise=promise_of(evidence, distinct, *names, pool.checks),
        evidence=evidence,
        bound_to=pool.binding and pool.binding.model_copy(update={"kinds": kinds}),
        by=pool.by,
        parts=parts if pool.by or len(parts) > 1 else [],
    )
    warn_of_corrections(policy, "the run", "run demur eval RUN -o RUN, and calibrate again")
    return policy


def _sized(sample: Sample) -> str:
    return f"{sample.name} ({len(sample.draws):,} row{'s' * (len(sample.draws) != 1)})"


def _warn_of_the_left_out(division: Division, refused: Sequence[tuple[Sample, OutOfReach]]) -> None:
    for sample, why in refused:
        log.warning("left out %s: %s", _sized(sample), why)
    if division.too_small:
        log.warning(
            "left out, for having fewer than the %d scored rows that each would need: %s",
            division.target.shared_by(len(division.tried) + 1).fewest_rows,
            listed(list(map(_sized, division.too_small))),
        )


def _warn_of_repeats(sample: Sample, part: Part) -> None:
    answers = [
        (draw.asked, bool(draw.correct))
        for draw in sample.draws
        if draw.asked and draw.score is not None and draw.score >= part.threshold
    ]
    if few := carried_by_a_few(answers):
        log.warning("%s; the promise holds only while people keep asking like that", few)
