"""From flags to a model and settings: defaults, the model's preset, and a policy's refusals."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from demur.errors import InputError
from demur.method.flags import Flags
from demur.method.plan import Arm, Plan
from demur.method.policy import Policy
from demur.method.presets import preset_for
from demur.method.prompts import load_templates
from demur.method.settings import BLEND, MAX_NEEDS, Settings, named_signal
from demur.method.signals.catalogue import check_signal
from demur.method.variants import variant_named
from demur.models.base import Connection, Model
from demur.models.budget import Budget
from demur.models.cache import default_cache_path
from demur.models.providers import DEFAULT_MODEL, open_model

log = logging.getLogger(__name__)


class Configuration:
    """Flags with their gaps filled, and the model that they name, opened but not yet called."""

    def __init__(
        self,
        flags: Flags,
        budget: Budget | None = None,
        opened: dict[Connection, Model] | None = None,
    ) -> None:
        """Configurations that are given the same `opened` share one model for each connection."""
        self.flags = flags
        policy = flags.policy
        self.policy = Policy.load(policy) if isinstance(policy, str | Path) else policy
        self._bound = self.policy.bound_to.plan if self.policy and self.policy.bound_to else None
        _check_numbers(flags)
        self.connection = self._connection()
        self.templates = self._bound.templates if self._bound else _templates(flags)
        if self.policy:
            self._check_against(self.policy)
        self.budget = budget or Budget(flags.budget)
        opened = {} if opened is None else opened
        if self.connection not in opened:
            opened[self.connection] = open_model(
                self.connection, cache=cache_path(flags), budget=self.budget
            )
        self.model = opened[self.connection]
        if self._bound:
            self._check_identity(self._bound.identity)

    def _connection(self) -> Connection:
        flags, bound = self.flags, self._bound
        model = (
            flags.model or (bound and bound.model) or os.environ.get("DEMUR_MODEL") or DEFAULT_MODEL
        )
        identity = bound.identity if bound else {}
        usual_url = None if model.startswith("local:") else os.environ.get("DEMUR_BASE_URL")
        measured_url = identity.get("endpoint") if bound and bound.own_endpoint else None
        return Connection(
            model=model,
            base_url=flags.base_url or usual_url or measured_url,
            effort=flags.effort or identity.get("effort"),
            dtype=flags.dtype or identity.get("dtype"),
            concurrency=flags.concurrency,
            requests_per_minute=flags.requests_per_minute,
            timeout=flags.timeout,
            price=flags.price,
        )

    def _check_against(self, policy: Policy) -> None:
        flags, bound = self.flags, self._bound
        if not 0 <= policy.threshold <= 1:
            raise InputError(
                "the policy's threshold is not from 0 to 1, so its scores are not demur's"
            )
        pairs: dict[str, tuple[object, object]] = {"--tau": (flags.tau, policy.threshold)}
        if bound:
            settings = bound.arms[0].settings
            signal = flags.signal and named_signal(flags.signal, bound.model)
            pairs |= {
                "--model": (flags.model, bound.model),
                "--variant": (
                    flags.variant and variant_named(flags.variant).name,
                    settings.variant,
                ),
                "--signal": (signal, (settings.signal, settings.blend)),
                "--prompts": (flags.prompts and _templates(flags), bound.templates),
                "--keep": (None if flags.keep is None else _keep(flags.keep), settings.keep),
                "--max-needs": (flags.max_needs, settings.max_needs),
                "--effort": (flags.effort, bound.identity.get("effort")),
                "--dtype": (flags.dtype, bound.identity.get("dtype")),
            }
        else:
            log.warning("this policy is bound to nothing, so no decision under it is certified")
        for flag, (given, measured) in pairs.items():
            if given is not None and given != measured:
                raise InputError(
                    f"{flag} would void the policy, which was measured with another; "
                    "leave it out, or run eval and calibrate with it"
                )

    def _check_identity(self, measured: dict[str, str]) -> None:
        now = self.model.identity()
        if now.get("revision") != measured.get("revision"):
            raise InputError(
                f"the policy was measured on revision {measured.get('revision')} of the model and "
                f"this is {now.get('revision')}; run eval and calibrate again"
            )
        if now.get("endpoint") != measured.get("endpoint"):
            log.warning(
                "the policy was measured at %s; its promise holds only if %s serves the same model",
                measured.get("endpoint"),
                now.get("endpoint"),
            )

    def gate(self) -> Arm:
        """The one condition that `ask`, `answer` and `serve` apply."""
        if self.policy and self._bound:
            return Arm(settings=self._bound.arms[0].settings, taus=[self.policy.threshold])
        return self.arm(
            replace(self.flags, tau=self.policy.threshold) if self.policy else self.flags
        )

    def arm(self, flags: Flags) -> Arm:
        variant = variant_named(flags.variant or "grounded")
        preset = preset_for(self.model.name)
        # The blend costs a call of its own, so one-call takes it only when asked to.
        usual_signal = BLEND if preset and variant.claims == "each_need" else "stated"
        signal, blend = named_signal(flags.signal or usual_signal, self.model.name)
        settings = Settings(
            variant=variant.name,
            signal=signal,
            blend=blend,
            keep=_keep(0.4 if flags.keep is None else flags.keep),
            max_needs=flags.max_needs or 4,
        )
        for name in settings.signal_names():
            check_signal(name, variant, self.model)
        has_score = variant.default_tau is not None or signal != "stated"
        if flags.tau is not None and not has_score:
            raise InputError(f"{variant.name} has no score for --tau to gate; add a --signal")
        if blend and blend.model != self.model.name:
            log.warning("the blend was fitted on %s, and may not suit another model", blend.model)
        usual = (variant.default_tau or 0.9) if has_score else None
        if preset and blend == preset.blend:
            usual = preset.tau
        return Arm(settings=settings, taus=[usual if flags.tau is None else flags.tau])

    def plan(self, arms: Sequence[Arm]) -> Plan:
        return Plan(
            model=self.model.name,
            identity=self.model.identity(),
            own_endpoint=self.connection.base_url is not None,
            logprobs=self.model.gives_logprobs and any(arm.uses_tokens for arm in arms),
            arms=list(arms),
            templates=self.templates,
        )


def cache_path(flags: Flags) -> Path | None:
    if isinstance(flags.cache, bool):
        return default_cache_path() if flags.cache else None
    return Path(flags.cache)


def check_tau(tau: float) -> float:
    if not isinstance(tau, int | float) or not 0 <= tau <= 1:
        raise InputError(f"tau is {tau}; give a threshold from 0 to 1, such as 0.9")
    return tau


def _check_numbers(flags: Flags) -> None:
    if flags.tau is not None:
        check_tau(flags.tau)
    if flags.max_needs is not None and flags.max_needs not in range(1, MAX_NEEDS + 1):
        raise InputError(f"--max-needs is {flags.max_needs}; give a number from 1 to {MAX_NEEDS}")


def _templates(flags: Flags) -> dict[str, str]:
    return load_templates(Path(flags.prompts) if flags.prompts else None)


def _keep(keep: float | str) -> float | Literal["tau"]:
    if keep == "tau":
        return "tau"
    try:
        return check_tau(float(keep))
    except ValueError:
        raise InputError(f"--keep is {keep}; give a confidence from 0 to 1, or tau") from None
