"""From settings to a gate's spec and threshold: defaults, the model's preset, or a policy's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from demur.core.blend import Blend
from demur.core.spec import BLEND, MAX_NEEDS, GateSpec, ModelRole
from demur.errors import InputError, setting
from demur.formats.blend import load_blend
from demur.gate.connect import ROLE_SETTINGS, would_void
from demur.gate.policy import Policy
from demur.gate.presets import preset_for
from demur.gate.purposes import FOR_CLAIMS, NAME_A_GATE, main_purpose
from demur.gate.settings import FOR_SOURCES, Settings, check_threshold
from demur.gate.variants import (
    TOP_K,
    citing,
    searching,
    trimming,
    usual_threshold,
    variant_named,
)
from demur.models.base import Connection, Model
from demur.steps.catalogue import as_run_today
from demur.steps.context import Models
from demur.steps.signals.catalogue import (
    GROUNDS,
    SIGNALS,
    SUPPORT,
    available,
    lacks,
    signal_named,
    uses_tokens,
)
from demur.steps.signals.own import OwnSignals, own_name
from demur.steps.templates import load_templates


def own_signals_in(settings: Settings) -> OwnSignals:
    if not isinstance(settings.signals, list | tuple):
        raise InputError("signals takes a list of functions; to score with one, give it as signal")
    signal = settings.signal
    scoring = [] if signal is None or isinstance(signal, str | Path) else [signal]
    return OwnSignals([*settings.signals, *scoring], settings.timeout)


def resolve(
    settings: Settings,
    policy: Policy | None,
    connections: Mapping[ModelRole, Connection],
    models: Models,
    own_signals: OwnSignals,
) -> tuple[GateSpec, float | None]:
    threshold = settings.given_threshold
    if settings.max_needs is not None and settings.max_needs not in range(1, MAX_NEEDS + 1):
        raise InputError(
            f"{setting('max_needs')} is {settings.max_needs}; give a number from 1 to {MAX_NEEDS}"
        )
    if policy:
        if not (policy.lowest_threshold >= 0 and policy.threshold <= 1):
            raise InputError(
                "the policy's threshold is not from 0 to 1, so its scores are not demur's"
            )
        if threshold not in (None, policy.threshold):
            raise would_void(settings.threshold_name)
        threshold = policy.threshold
    if policy and policy.gate:
        spec = as_run_today(policy.gate)
        _check_settings(settings, spec)
        _check_models(models, spec)
        own_signals.require(spec.own_signals, "the policy")
    else:
        if main_purpose(settings) == "answer":
            answerer = models["answerer"]
            spec = _new_spec(settings, answerer, own_signals)
            threshold = _threshold(spec, answerer.name, threshold, settings.threshold_name)
        else:
            threshold = usual_threshold("check") if threshold is None else float(threshold)
            spec = _new_check(settings, threshold or 0.0, models.get("answerer"))
        if settings.searches:
            spec = searching(spec, int(settings.top_k or TOP_K))
        elif unused := settings.given("search", "top_k"):
            raise InputError(f"{unused} is for a search; give {setting('docs')}, or leave it out")
    gives_logprobs = any(model.gives_logprobs for model in models.values())
    as_opened = {
        "identities": {role: model.identity() for role, model in models.items()},
        "own_endpoints": [role for role, one in connections.items() if one.base_url is not None],
        "logprobs": gives_logprobs and uses_tokens(spec.signal_names()),
    }
    return spec.model_copy(update=as_opened), threshold


def _new_check(settings: Settings, threshold: float, answerer: Model | None) -> GateSpec:
    """A gate that checks an answer by its sentences: the answerer's, or else a given one."""
    if answerer is None:
        if unused := settings.given(*FOR_CLAIMS, *FOR_SOURCES):
            raise InputError(f"{unused} is for answering, and not for check; leave it out")
        spec = variant_named("check").scored_by(SUPPORT.name)
    else:
        if unused := settings.given(*FOR_CLAIMS):
            raise InputError(
                f"{unused} is not for a cited answer; leave it out, or give "
                f"{setting('variant', 'grounded')}"
            )
        style = settings.style or ("full" if settings.searches else "short")
        brief = answerer.name.startswith("local:") and settings.top_k is None
        spec = citing(style, brief=brief).scored_by(GROUNDS.name)
    spec = trimming(spec, threshold) if settings.trim else spec
    own = {"templates": _templates(settings), "structured": not settings.prompts}
    return spec.model_copy(update=own)


def _new_spec(settings: Settings, answerer: Model, own_signals: OwnSignals) -> GateSpec:
    if settings.trim:
        raise InputError(f"{setting('trim')} is for a checked answer; leave it out")
    if settings.style:
        raise InputError(f"{setting('style')} is for the variant cited; leave out one of the two")
    variant, signal = _variant_and_signal(settings, answerer.name)
    spec = variant.scored_by(*named_signal(signal, answerer.name))
    for name in spec.signal_names():
        check_signal(name, spec, answerer)
    if spec.blend and "stated" in spec.signal_names() and usual_threshold(spec.variant) is None:
        raise InputError(f"the blend needs a stated confidence, which {spec.variant} does not give")
    return spec.model_copy(
        update={
            "keep": spec.keep if settings.keep is None else _keep(settings.keep),
            "max_needs": int(settings.max_needs or spec.max_needs),
            "own_signals": own_signals.fingerprints(spec.signal_names()),
            "templates": _templates(settings),
            "structured": not (spec.baseline or settings.prompts),
        }
    )


def _variant_and_signal(settings: Settings, model: str) -> tuple[GateSpec, object]:
    preset = preset_for(model)
    if preset and not settings.given(*NAME_A_GATE):
        return variant_named(preset.variant), BLEND
    variant = variant_named(settings.variant or "grounded")
    # Whoever names one-call wants one call, and the blend costs another.
    usual = BLEND if preset and variant.has_step("claims") else "stated"
    return variant, settings.signal or usual


def _threshold(spec: GateSpec, model: str, given: float | None, name: str) -> float | None:
    usual = usual_threshold(spec.variant)
    if usual is None and spec.signal == "stated":
        if given is not None:
            raise InputError(
                f"{spec.variant} has no score to compare with {setting(name)}; "
                f"add a {setting('signal')}"
            )
        return None
    if given is not None:
        return float(given)
    preset = preset_for(model)
    return preset.threshold if preset and spec.blend == preset.blend else usual or 0.9


def named_signal(given: object, model: str) -> tuple[str, Blend | None]:
    """A signal's name, or "blend" and the blend."""
    if not isinstance(given, str | Path):
        return own_name(given), None
    name = str(given).strip().lower()
    if name == BLEND:
        if preset := preset_for(model):
            return BLEND, preset.blend
        raise InputError(
            f"{model} has no blend of its own; fit one with demur blend, and name its file"
        )
    if name not in SIGNALS and (name.endswith(".json") or Path(given).is_file()):
        if (blend := load_blend(Path(given))).model != model:
            raise InputError(
                f"the blend was fitted on {blend.model}, so its scores say nothing of {model}; "
                "fit one for this model with demur blend"
            )
        return BLEND, blend
    return name, None


def check_signal(name: str, spec: GateSpec, answerer: Model) -> None:
    lacking, usable = lacks(name, spec, answerer), available(spec, answerer)
    if answerer.why_no_logprobs:
        usable = [one for one in usable if not SIGNALS[one].needs_tokens]
        if not lacking and signal_named(name).needs_tokens:
            lacking = f"token probabilities, and {answerer.name} {answerer.why_no_logprobs}"
    if lacking:
        raise InputError(f"the signal {name} needs {lacking}; choose from {', '.join(usable)}")


def _check_settings(settings: Settings, bound: GateSpec) -> None:
    signal = settings.signal and named_signal(settings.signal, bound.model)
    identity = bound.identities[bound.main_role]
    pairs: dict[str, tuple[object, object]] = {
        "variant": (settings.variant and variant_named(settings.variant).variant, bound.variant),
        "signal": (signal, (bound.signal, bound.blend)),
        "prompts": (settings.prompts and bound.has_prompts(_templates(settings)), True),
        "keep": (None if settings.keep is None else _keep(settings.keep), bound.keep),
        "max_needs": (settings.max_needs, bound.max_needs),
        "effort": (settings.effort, identity.get("effort")),
        "dtype": (settings.dtype, identity.get("dtype")),
        "trim": (settings.trim or None, bound.has_step("trim")),
        "style": (settings.style, bound.parameter("style")),
        "top_k": (settings.top_k, bound.parameter("top_k")),
        "docs": (settings.docs and True, bound.searches),
        "retriever": (settings.retriever and True, bound.searches),
        "search": (settings.search and True, bound.searches),
    }
    for name, (given, measured) in pairs.items():
        if given is not None and given != measured:
            raise would_void(name)


def _check_models(models: Models, bound: GateSpec) -> None:
    for role, model in models.items():
        now, measured = model.identity(), bound.identities.get(role, {})
        if now["model"] != measured.get("model"):
            raise would_void(ROLE_SETTINGS.get(role, "verifier"))
        if now.get("revision") != measured.get("revision"):
            raise InputError(
                f"the policy was measured on revision {measured.get('revision')} of the model and "
                f"this is {now.get('revision')}; run eval and calibrate again"
            )


def _templates(settings: Settings) -> dict[str, str]:
    return load_templates(Path(settings.prompts) if settings.prompts else None)


def _keep(keep: float | str) -> float | Literal["tau"]:
    if keep in ("tau", "threshold"):
        return "tau"
    try:
        return check_threshold(float(keep))
    except ValueError:
        raise InputError(
            f"{setting('keep')} is {keep}; give a confidence from 0 to 1, or tau"
        ) from None
