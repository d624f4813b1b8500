"""Picking one model's one condition out of a run."""

from demur.errors import InputError
from demur.evaluation.runs import Run
from demur.method.plan import Plan
from demur.method.variants import variant_named


def choose_arm(run: Run, model: str | None, variant: str | None) -> tuple[Plan, int]:
    """Never the one that looks best: choosing on the labels would void a promise made from them."""
    plans = [plan for plan in run.manifest.plans if model in (None, plan.model)]
    if len(plans) != 1:
        names = ", ".join(plan.model for plan in run.manifest.plans)
        raise InputError(f"the run holds {names}; name one with --model")
    (plan,) = plans
    arms = {arm.settings.variant: index for index, arm in enumerate(plan.arms)}
    gated = [name for name, index in arms.items() if plan.arms[index].taus != [None]]
    wanted = [variant_named(variant).name] if variant else gated or list(arms)
    if len(wanted) != 1 or wanted[0] not in arms:
        raise InputError(f"the run holds {', '.join(arms)}; name one with --variant")
    return plan, arms[wanted[0]]
