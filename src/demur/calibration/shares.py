"""How the tries that share rows divide 1 - confidence. docs/reference/guarantee.md has the proof.

All the shares that could ever be asked for add up to less than 1, so a user may try without end.
"""

from demur.calibration.target import OutOfReach, Target
from demur.gate.policy import Try

# For the first target on the first sample, and for that target on all later samples together.
FIRST_SHARE, LATER_SHARE = 0.9, 0.05
# A later target may be chosen by the labels, so each one that could be chosen has a share kept.
_PERCENTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80, 90)
LATER_TARGETS = (0.001, 0.002, 0.005, *(percent / 100 for percent in _PERCENTS))
LATER_TARGET_SHARE = 1 / 1500


def with_next(
    earlier: list[Try], sample: str, questions: int, target: Target, *, is_too_small: bool
) -> list[Try]:
    """`earlier`, and then this try. `is_too_small` is whether no labels could make it pass."""
    numbers = {one.sample: one.number for one in earlier}
    # A first sample that cannot pass is number 0, and leaves the first share to the next.
    following = max(numbers.values()) + 1 if earlier else int(not is_too_small)
    number = numbers.get(sample, following)
    if earlier and earlier[0].target != target.asked:
        share = later_target_share(number)
    else:
        share = FIRST_SHARE if number <= 1 else LATER_SHARE * _falling(number - 1)
    return [*earlier, try_of(sample, questions, target, number, share)]


def try_of(sample: str, questions: int, target: Target, number: int = 1, share: float = 1) -> Try:
    """By default, one that only its results show, and that may have spent everything."""
    return Try(
        sample=sample,
        number=number,
        questions=questions,
        target=target.asked,
        confidence=target.confidence,
        share=share,
    )


def later_target_share(number: int) -> float:
    return LATER_TARGET_SHARE * _falling(max(number, 1))


def _falling(place: int) -> float:
    """1/2, 1/6, 1/12 and so on, which add up to 1."""
    return 1 / (place * (place + 1))


def as_tested(target: Target, tries: list[Try]) -> Target:
    """What the last of `tries` must show, so as to promise `target`."""
    tested = target.with_share(tries[-1].share)
    if target.is_cost or tries[0].target == target.asked:
        return tested
    stricter = [one for one in LATER_TARGETS if one <= target.limit]
    if not stricter:
        raise OutOfReach(
            f"these rows were tried for another target, so none below {LATER_TARGETS[0]:.1%} can "
            "be certified on them; label fresh questions"
        )
    return tested.with_limit(stricter[-1])
