"""Picking one model's one condition out of a run."""

from demur.core.plan import Plan
from demur.errors import InputError, setting
from demur.evaluation.runs.folder import Run
from demur.gate.variants import variant_named


def choose_arm(run: Run, model: str | None, variant: str | None) -> tuple[Plan, int]:
    """Never the one that looks best: choosing on the labels would void a promise made from them."""
    plans = [plan for plan in run.manifest.plans if model in (None, plan.model)]
    if len(plans) != 1:
        names = ", ".join(plan.model for plan in run.manifest.plans)
        raise InputError(f"the run holds {names}; name one with {setting('model')}")
    (plan,) = plans
    arms = {arm.gate.variant: index for index, arm in enumerate(plan.arms)}
    gated = [name for name, index in arms.items() if plan.arms[index].taus != [None]]
    wanted = [variant_named(variant).variant] if variant else gated or list(arms)
    if len(wanted) != 1 or wanted[0] not in arms:
        raise InputError(f"the run holds {', '.join(arms)}; name one with {setting('variant')}")
    return plan, arms[wanted[0]]
