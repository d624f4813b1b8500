"""From `--conditions` to the arms of a plan."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from demur.errors import InputError
from demur.method.configure import Configuration, check_tau
from demur.method.flags import Flags
from demur.method.plan import Arm
from demur.method.settings import MAX_NEEDS
from demur.method.signals.catalogue import SIGNALS, available, check_signal
from demur.method.variants import VARIANTS, variant_named

log = logging.getLogger(__name__)

PAPER = "paper"
_PAPER_TAUS = (0.5, 0.6, 0.7, 0.8, 0.9)
_PAPER_VARIANTS = ("grounded", "critical", "adaptive")


def listed(values: Sequence[str]) -> list[str]:
    """A flag may be repeated, or hold several values between commas."""
    return [part.strip().lower() for value in values for part in value.split(",") if part.strip()]


def arms_for(
    configuration: Configuration, conditions: Sequence[str], compare: Sequence[str]
) -> list[Arm]:
    """With no conditions: the gate as `ask` would apply it, and `direct` to compare it with."""
    flags = configuration.flags
    if not conditions:
        gate = configuration.gate()
        direct = configuration.arm(Flags(variant="direct"))
        arms = [gate] if gate.settings.variant == "direct" else [direct, gate]
    elif configuration.policy or flags.variant:
        given = "--policy" if configuration.policy else "--variant"
        raise InputError(f"{given} and --conditions both say what to run; give one")
    else:
        arms = _named_arms(configuration, conditions)
    # The paper makes no answer call below its thresholds, and neither does its reproduction.
    return [
        arm.model_copy(
            update={
                "always_answer": PAPER not in conditions and arm.settings.keep != "tau",
                "also_record": _compared(configuration, arm, compare),
            }
        )
        for arm in arms
    ]


def _named_arms(configuration: Configuration, conditions: Sequence[str]) -> list[Arm]:
    flags, paper = configuration.flags, PAPER in conditions
    if paper:
        if flags.signal not in (None, "stated"):
            log.warning("the paper's conditions always use the stated signal; see --compare")
        flags = replace(flags, signal="stated", max_needs=flags.max_needs or MAX_NEEDS)
    arms = []
    for name, taus in _thresholds(conditions).items():
        own = replace(flags, variant=name)
        if VARIANTS[name].is_baseline:
            own = replace(own, signal=None)
        if VARIANTS[name].default_tau is None:
            own = replace(own, tau=None)
        if paper and name == "grounded" and flags.keep is None:
            own = replace(own, keep="tau")
        arm = configuration.arm(own)
        wanted = sorted({arm.taus[0] if tau is None else tau for tau in taus}, key=lambda t: t or 0)
        # With `keep` tied to the threshold, each threshold has its own accepted claims.
        groups = [[tau] for tau in wanted] if arm.settings.keep == "tau" else [wanted]
        arms += [arm.model_copy(update={"taus": group}) for group in groups]
    return arms


def _thresholds(conditions: Sequence[str]) -> dict[str, list[float | None]]:
    """The thresholds asked of each variant. None stands for its usual one."""
    taus: dict[str, list[float | None]] = {}
    for condition in conditions:
        if condition == PAPER:
            taus |= {name: [None] for name in ("direct", "cot")}
            taus |= {name: [*taus.get(name, []), *_PAPER_TAUS] for name in _PAPER_VARIANTS}
            continue
        name, at, tau = condition.partition("@")
        variant = variant_named(name)
        if at and variant.default_tau is None:
            raise InputError(f"{variant.name} has no threshold; write it without @{tau}")
        try:
            taus.setdefault(variant.name, []).append(check_tau(float(tau)) if at else None)
        except ValueError:
            raise InputError(
                f"{condition} has no threshold from 0 to 1; write {name}@0.9"
            ) from None
    return {name: taus[name] for name in VARIANTS if name in taus}


def _compared(configuration: Configuration, arm: Arm, compare: Sequence[str]) -> list[str]:
    variant, model = VARIANTS[arm.settings.variant], configuration.model
    for name in set(compare) - {"all"}:
        check_signal(name, VARIANTS["grounded"], model)
    wanted = set(SIGNALS if "all" in compare else compare)
    if variant.is_baseline:
        # The cheap rival of every signal: one call, scored by its own tokens.
        wanted = {"answer-tokens"} if compare and variant.name == "direct" else set()
    if variant.claims != "none":
        wanted.add("stated")
    return [name for name in available(variant, model) if name in wanted]
