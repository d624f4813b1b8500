"""From `--conditions` and `--compare` to a plan."""

from collections.abc import Sequence
from dataclasses import replace

from demur.core.plan import Arm, Plan
from demur.core.spec import MAX_NEEDS, GateSpec
from demur.errors import InputError, setting
from demur.gate.connect import OpenModels
from demur.gate.gate import Gate, check_signal
from demur.gate.settings import Settings, check_threshold
from demur.gate.variants import VARIANTS, baseline_of, usual_threshold, variant_named
from demur.models.wrappers.budget import Budget
from demur.steps.signals.catalogue import SIGNALS, available, uses_tokens
from demur.steps.signals.own import installed_signals

PAPER = "paper"
_PAPER_TAUS = (0.5, 0.6, 0.7, 0.8, 0.9)
_PAPER_VARIANTS = ("grounded", "critical", "adaptive")


def listed(values: Sequence[str]) -> list[str]:
    """A flag may be repeated, or hold several values between commas."""
    return [part.strip().lower() for value in values for part in value.split(",") if part.strip()]


def usual_plan(gate: Gate, compare: Sequence[str]) -> Plan:
    """The gate as `ask` would apply it, after a baseline to compare it with."""
    arms, spec = gate.plan.arms, gate.spec
    if spec.variant != "direct" and not spec.checks:
        arms = [Arm(gate=baseline_of(spec), taus=[None]), *arms]
    if not (spec.checks or spec.cites):
        return _plan(gate, arms, compare, always_answer=True)
    if compare:
        other = f", or give {setting('variant', 'grounded')}" if spec.cites else ""
        raise InputError(f"{spec.variant} has one score; leave out {setting('compare')}{other}")
    return Plan(arms=[arm.model_copy(update={"always_answer": True}) for arm in arms])


def open_plan(
    settings: Settings, budget: Budget, conditions: Sequence[str], compare: Sequence[str]
) -> tuple[Gate, Plan]:
    """Return the plan, and a gate that holds the open models to run it with."""
    if not conditions:
        gate = Gate(settings, budget)
        return gate, usual_plan(gate, compare)
    if settings.policy or settings.variant:
        given = "--policy" if settings.policy else "--variant"
        raise InputError(f"{given} and --conditions both say what to run; give one")
    paper = PAPER in conditions
    if paper:
        if settings.signal not in (None, "stated"):
            raise InputError(
                "the paper's conditions score by the signal stated; leave out --signal, or record "
                "another signal beside it with --compare"
            )
        settings = replace(settings, signal="stated", max_needs=settings.max_needs or MAX_NEEDS)
    opened: OpenModels = {}
    arms = []
    for name, taus in _thresholds(conditions).items():
        gate = Gate(_settings_of(name, settings, paper), budget, opened)
        wanted = sorted(
            {gate.threshold if tau is None else tau for tau in taus}, key=lambda t: t or 0
        )
        # With `keep` tied to the threshold, each threshold has its own accepted claims.
        groups = [[tau] for tau in wanted] if gate.spec.keep == "tau" else [wanted]
        spec = gate.spec.model_copy(update={"structured": False}) if paper else gate.spec
        arms += [Arm(gate=spec, taus=group) for group in groups]
    # The paper makes no answer call below its thresholds, and neither does its reproduction.
    return gate, _plan(gate, arms, compare, always_answer=not paper)


def _settings_of(variant: str, settings: Settings, paper: bool) -> Settings:
    settings = replace(settings, variant=variant)
    if VARIANTS[variant].baseline:
        settings = replace(settings, signal=None)
    if usual_threshold(variant) is None:
        settings = replace(settings, threshold=None)
    if paper and variant == "grounded" and settings.keep is None:
        settings = replace(settings, keep="tau")
    return settings


def _thresholds(conditions: Sequence[str]) -> dict[str, list[float | None]]:
    """The thresholds asked of each variant. None stands for its usual one."""
    taus: dict[str, list[float | None]] = {}
    for condition in conditions:
        if condition == PAPER:
            taus |= {name: [None] for name in ("direct", "cot")}
            taus |= {name: [*taus.get(name, []), *_PAPER_TAUS] for name in _PAPER_VARIANTS}
            continue
        name, at, tau = condition.partition("@")
        name = variant_named(name).variant
        if VARIANTS[name].checks:
            raise InputError("check reads another kind of file; run it alone, as --variant check")
        if VARIANTS[name].cites:
            raise InputError("cited has other models than the rest; run it as --variant cited")
        if at and usual_threshold(name) is None:
            raise InputError(f"{name} has no threshold; write it without @{tau}")
        try:
            taus.setdefault(name, []).append(check_threshold(float(tau)) if at else None)
        except ValueError:
            raise InputError(
                f"{condition} has no threshold from 0 to 1; write {name}@0.9"
            ) from None
    return {name: taus[name] for name in VARIANTS if name in taus}


def _plan(gate: Gate, arms: list[Arm], compare: Sequence[str], *, always_answer: bool) -> Plan:
    named = [name for name in compare if name != "all"]
    for name in named:
        check_signal(name, VARIANTS["grounded"], gate.models["answerer"])
    installed = installed_signals() if "all" in compare else []
    own = gate.own_signals.fingerprints([*gate.own_signals, *named, *installed])
    recorded = [_built_in(gate, arm.gate, compare) for arm in arms]
    used = [
        name
        for arm, more in zip(arms, recorded, strict=True)
        for name in (*arm.gate.signal_names(), *more)
    ]
    # All gates ask alike, so that they can share calls.
    logprobs = uses_tokens(used) and any(one.gives_logprobs for one in gate.models.values())
    planned = []
    for arm, built_in in zip(arms, recorded, strict=True):
        # A baseline that only stands beside the gate has no claims for the user's signals to read.
        is_control = arm.gate.baseline and arm is not arms[-1]
        own_signals = arm.gate.own_signals if is_control else own
        planned.append(
            Arm(
                gate=arm.gate.model_copy(update={"logprobs": logprobs, "own_signals": own_signals}),
                taus=arm.taus,
                always_answer=always_answer and arm.gate.keep != "tau",
                also_record=[*built_in, *sorted(own_signals)],
            )
        )
    return Plan(arms=planned)


def _built_in(gate: Gate, spec: GateSpec, compare: Sequence[str]) -> list[str]:
    wanted = set(SIGNALS if "all" in compare else compare)
    if spec.baseline:
        # One call scored by its own tokens is the cheapest rival of every signal.
        wanted = {"answer-tokens"} if compare and spec.variant == "direct" else set()
    if usual_threshold(spec.variant) is not None:
        wanted.add("stated")
    return [name for name in available(spec, gate.models["answerer"]) if name in wanted]
