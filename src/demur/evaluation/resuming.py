"""A run is resumed only as it was started, since its results must all come from the same gates."""

from collections.abc import Callable

from demur.core.plan import Arm
from demur.core.spec import ModelRole
from demur.errors import InputError, setting
from demur.evaluation.runs.folder import Manifest, Run


def refuse_other_design(run: Run, asked: Manifest) -> None:
    stored = run.manifest

    def differ(part: Callable[[Arm], object]) -> bool:
        now, before = (
            [list(map(part, plan.arms)) for plan in one.plans] for one in (asked, stored)
        )
        return now != before

    def identities(role: ModelRole) -> bool:
        now, before = (
            [plan.gate.identities.get(role) for plan in one.plans] for one in (asked, stored)
        )
        return now != before

    address = ", ".join(map(setting, ("base_url", "effort", "dtype")))
    differences = {
        setting("limit"): asked.limit != stored.limit,
        "--seed": asked.seed != stored.seed,
        "--judge": asked.judge != stored.judge,
        setting("policy"): asked.policy != stored.policy,
        setting("model"): [one.model for one in asked.plans] != [one.model for one in stored.plans],
        f"{address} or model revision": identities("answerer"),
        setting("verifier"): identities("verifier"),
        setting("prompts"): not stored.plans[0].gate.has_prompts(asked.plans[0].gate.templates),
        f"{setting('variant')} or {setting('conditions')}": differ(lambda arm: arm.gate.variant),
        setting("signal"): differ(lambda arm: (arm.gate.signal, arm.gate.blend)),
        setting("trim"): differ(lambda arm: arm.gate.has_step("trim")),
        setting("keep"): differ(lambda arm: arm.gate.keep),
        setting("max_needs"): differ(lambda arm: arm.gate.max_needs),
        f"{setting('tau')} or {setting('conditions')}": differ(
            lambda arm: (arm.taus, arm.always_answer)
        ),
        setting("compare"): differ(lambda arm: arm.also_record),
        "function for one of your own signals": differ(lambda arm: arm.gate.own_signals),
        "--balance": asked.balanced != stored.balanced,
    }
    if different := next((name for name, differs in differences.items() if differs), None):
        raise started_with_another(run, different)


def started_with_another(run: Run, what: str) -> InputError:
    return InputError(
        f"{run.folder} was started with another {what}; "
        f"repeat the first command to resume it, or give {setting('output')} a new folder"
    )
