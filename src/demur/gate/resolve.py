"""From settings and a request to a job, its models, its spec and its threshold. No model opens.

A default is only a value, so naming it changes nothing. Each job reads the settings that it uses.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from demur.core.blend import Blend
from demur.core.question import Question
from demur.core.spec import BLEND, GateSpec, Job, ModelRole
from demur.errors import InputError, setting
from demur.formats.blend import load_blend
from demur.gate.presets import preset_for
from demur.gate.settings import Settings, check_threshold, would_void
from demur.gate.variants import TOP_K, citing, mending, searching, usual_threshold, variant_named
from demur.models.own.opening import is_own_name
from demur.models.own.scorer import Scorer
from demur.models.providers import DEFAULT_MODEL, DEFAULT_VERIFIER, is_local
from demur.steps.catalogue import as_run_today
from demur.steps.signals.catalogue import GROUNDS, SIGNALS, SUPPORT
from demur.steps.signals.own import OwnSignals, own_name
from demur.steps.templates import load_templates

EMBEDDED = "embedded"
# The setting that names each role's model.
ROLE_SETTINGS: dict[ModelRole, str] = {"answerer": "model", "verifier": "verifier"}
JOBS: dict[Job, str] = {
    "check": "checking answers",
    "cite": "answering from sources",
    "recall": "answering from memory",
}
# The settings that each job does not read, with the value that one may have all the same.
_FOR_CLAIMS = {"signals": None, "keep": 0.4, "max_needs": 4}
_UNUSED: dict[Job, dict[str, object]] = {
    "check": {"variant": "check", "signal": SUPPORT.name, **_FOR_CLAIMS}
    | dict.fromkeys(["docs", "retriever", "style"]),
    "cite": {"signal": GROUNDS.name, **_FOR_CLAIMS},
    "recall": {"repair": None, "trim": None, "style": None},
}


@dataclass(frozen=True)
class Resolved:
    # Its models' identities are added once they are open.
    spec: GateSpec
    threshold: float | None
    # A name or the user's own object. With no verifier, the answerer verifies.
    models: dict[ModelRole, object]
    # Whether the model verifies its own answers, and so must first pass the built-in examples.
    is_on_trial: bool = False


def job_for(settings: Settings, question: Question | None = None) -> Job:
    """What the user gives decides the job. Only a variant or a policy overrides that."""
    if settings.guards or (question and question.answer is not None):
        return "check"
    if gate := settings.bound or (settings.variant and variant_named(settings.variant)):
        return gate.job
    has_passages = question and (question.passages or question.needs_passages)
    return "cite" if settings.searches or has_passages else "recall"


def refuse_unused(settings: Settings, job: Job) -> None:
    """For a command, which does one job. A setting that it would ignore is surely a mistake."""
    for name, usual in _UNUSED[job].items():
        if settings.given(name) and str(getattr(settings, name)).lower() != str(usual or ""):
            remedy = f", or give {setting('variant', 'grounded')}" if job == "cite" else ""
            raise InputError(f"{setting(name)} is not for {JOBS[job]}; leave it out{remedy}")
    flag = settings.given("search") or (settings.top_k != TOP_K and settings.given("top_k"))
    if flag and not (settings.searches or settings.bound):
        raise InputError(f"{flag} is not for {JOBS[job]} without a search; leave it out")
    is_default = _full_name(settings.verifier) == _usual_verifier(settings)
    if job == "recall" and settings.verifier and not (is_default or _chat_verifier(settings)):
        raise InputError(
            f"this {setting('verifier')} is not for {JOBS[job]}, whose claims need a chat model; "
            "leave it out, or give one as provider:name"
        )


def refuse_unusable(settings: Settings) -> None:
    """For a `Demur` or a gateway, which may be given an answer to check, or passages to cite."""
    style = settings.style if settings.variant else None
    refuse_unused(
        replace(settings, repair=None, trim=False, style=style, verifier=None), job_for(settings)
    )


def resolve(settings: Settings, job: Job) -> Resolved:
    policy, threshold = settings.loaded_policy, settings.threshold
    if policy:
        if not (policy.lowest_threshold >= 0 and policy.threshold <= 1):
            raise InputError(
                "the policy's threshold is not from 0 to 1, so its scores are not demur's"
            )
        if threshold not in (None, policy.threshold):
            raise would_void("threshold")
        threshold = policy.threshold
    if bound := settings.bound:
        if bound.job != job:
            raise InputError(
                f"this policy is for {JOBS[bound.job]}; calibrate another for {JOBS[job]}"
            )
        spec = as_run_today(bound)
        _require_as_measured(settings, spec)
        return Resolved(spec, threshold, _measured_models(settings, spec))
    models = _models(settings, job)
    if job == "recall":
        spec = _recalling(settings, models["answerer"])
        threshold = _threshold_of(spec, models["answerer"], threshold)
    else:
        threshold = usual_threshold("check") if threshold is None else float(threshold)
        spec = _checking(settings, models["answerer"] if job == "cite" else None)
        is_full = spec.cites and (settings.searches or settings.style == "full")
        # Asked for a redraft, the default model repeats itself, and its user only waits longer.
        is_usual = settings.guards or (is_full and models["answerer"] != DEFAULT_MODEL)
        if is_usual if settings.repair is None else settings.repair:
            spec = mending(spec, "repair", threshold or 0.0)
        spec = mending(spec, "trim", threshold or 0.0) if settings.trim else spec
    if settings.searches and job != "check":
        spec = searching(spec, settings.top_k or TOP_K)
    own = {"templates": _templates(settings), "structured": not (spec.baseline or settings.prompts)}
    verifier = models.get("verifier") or models["answerer"]
    is_on_trial = job != "recall" and DEFAULT_VERIFIER != verifier == _usual_verifier(settings)
    return Resolved(spec.model_copy(update=own), threshold, models, is_on_trial)


def _models(settings: Settings, job: Job) -> dict[ModelRole, object]:
    model = settings.named_model or DEFAULT_MODEL
    if job == "recall":
        verifier = _chat_verifier(settings) if settings.verifier else model
    else:
        verifier = _full_name(settings.verifier) or _usual_verifier(settings)
    if job == "check":
        # A guard has the app's own request to ask for a redraft with.
        redrafts = settings.repair and not settings.guards
        return {"answerer": model, "verifier": verifier} if redrafts else {"verifier": verifier}
    is_apart = verifier and (verifier != model or settings.verifier_base_url)
    return {"answerer": model, "verifier": verifier} if is_apart else {"answerer": model}


def _usual_verifier(settings: Settings) -> object:
    """A model that runs in this process is too small to verify. A user's function is not."""
    model = settings.named_model or DEFAULT_MODEL
    return DEFAULT_VERIFIER if is_local(model) else model


def _chat_verifier(settings: Settings) -> object:
    """The verifier that was given, unless it only scores pairs. Claims need one that can chat."""
    verifier = _full_name(settings.verifier)
    is_entailment = verifier in (DEFAULT_VERIFIER, f"local:{settings.verifier}")
    return None if is_entailment or isinstance(verifier, Scorer) else verifier


def _full_name(verifier: object) -> object:
    """A name on the Hub, or a folder, needs no `local:`."""
    if not verifier or not isinstance(verifier, str | Path):
        return verifier or None
    if (name := str(verifier)).strip().lower() == EMBEDDED:
        return DEFAULT_VERIFIER
    return f"local:{name}" if ("/" in name and ":" not in name) or Path(name).is_dir() else name


def _checking(settings: Settings, answerer: object) -> GateSpec:
    """A gate that checks an answer by its sentences: the answerer's, or else a given one."""
    if answerer is None:
        return variant_named("check").scored_by(SUPPORT.name)
    style = settings.style or ("full" if settings.searches else "short")
    top_k = settings.top_k if settings.searches and settings.top_k else TOP_K
    return citing(style, top_k, is_small=is_local(answerer)).scored_by(GROUNDS.name)


def _recalling(settings: Settings, model: object) -> GateSpec:
    preset = preset_for(model)
    spec = variant_named(settings.variant or (preset.variant if preset else "grounded"))
    usual = BLEND if preset and spec.has_step("claims", "one-call") else "stated"
    spec = spec.scored_by(*_signal(settings.signal or usual, model))
    if spec.blend and "stated" in spec.signal_names() and usual_threshold(spec.variant) is None:
        raise InputError(f"the blend needs a stated confidence, which {spec.variant} does not give")
    return spec.model_copy(
        update={
            "keep": spec.keep if settings.keep is None else _keep(settings.keep),
            "max_needs": int(settings.max_needs or spec.max_needs),
            "own_signals": own_signals_in(settings).fingerprints(spec.signal_names()),
        }
    )


def _threshold_of(spec: GateSpec, model: object, given: float | None) -> float | None:
    usual, preset = usual_threshold(spec.variant), preset_for(model)
    if usual is None and spec.signal == "stated":
        if given is not None:
            raise InputError(
                f"{spec.variant} has no score to compare with {setting('threshold')}; "
                f"add a {setting('signal')}"
            )
        return None
    if given is not None:
        return float(given)
    return preset.threshold if preset and spec.blend == preset.blend else usual or 0.9


def own_signals_in(settings: Settings) -> OwnSignals:
    if not isinstance(settings.signals, list | tuple):
        raise InputError("signals takes a list of functions; to score with one, give it as signal")
    signal = settings.signal
    scoring = [] if signal is None or isinstance(signal, str | Path) else [signal]
    return OwnSignals([*settings.signals, *scoring], settings.timeout)


def _signal(given: object, model: object) -> tuple[str, Blend | None]:
    if not isinstance(given, str | Path):
        return own_name(given), None
    name = str(given).strip().lower()
    if name == BLEND:
        if preset := preset_for(model):
            return BLEND, preset.blend
        raise InputError(
            "this model has no blend of its own; fit one with demur blend, and name its file"
        )
    if name not in SIGNALS and (name.endswith(".json") or Path(given).is_file()):
        return BLEND, load_blend(Path(given))
    return name, None


def named_signal(given: object, model: str) -> tuple[str, Blend | None]:
    """A signal's name, or "blend" and the blend."""
    name, blend = _signal(given, model)
    if blend:
        blend.require_fitted_on(model)
    return name, blend


def _measured_models(settings: Settings, bound: GateSpec) -> dict[ModelRole, object]:
    named = {"answerer": settings.model, "verifier": _full_name(settings.verifier)}
    if "answerer" not in bound.identities:
        named = {"verifier": named["verifier"] or (None if settings.guards else settings.model)}
    elif "verifier" not in bound.identities:
        verifier = named["verifier"] if bound.cites else _chat_verifier(settings)
        named["verifier"] = None if verifier in (settings.model, bound.model) else verifier
    models: dict[ModelRole, object] = {}
    for role, name in ROLE_SETTINGS.items():
        model, measured = named.get(role), bound.identities.get(role, {}).get("model")
        if model and isinstance(model, str) and model != measured:
            raise would_void(name)
        if not model and measured and is_own_name(measured):
            raise InputError(
                f"the policy was measured on the Python object {measured}; "
                f"in Python, pass the same object as {name} to Demur.from_policy"
            )
        if model or measured:
            models[role] = model or measured
    return models


def _require_as_measured(settings: Settings, bound: GateSpec) -> None:
    identity = bound.identities[bound.main_role]
    pairs: dict[str, tuple[object, object]] = {
        "variant": (settings.variant and variant_named(settings.variant).variant, bound.variant),
        "signal": (
            settings.signal and _signal(settings.signal, bound.model),
            (bound.signal, bound.blend),
        ),
        "prompts": (settings.prompts and bound.has_prompts(_templates(settings)), True),
        "keep": (None if settings.keep is None else _keep(settings.keep), bound.keep),
        "max_needs": (settings.max_needs, bound.max_needs),
        "effort": (settings.effort, identity.get("effort")),
        "dtype": (settings.dtype, identity.get("dtype")),
        "repair": (settings.repair, bound.has_step("repair")),
        "trim": (settings.trim or None, bound.has_step("trim")),
        "style": (settings.style, bound.parameter("style")),
        "top_k": (settings.top_k, bound.parameter("top_k") or TOP_K),
        "verifier_base_url": (settings.verifier_base_url and True, "verifier" in bound.identities),
    }
    for name in ("docs", "retriever", "search"):
        pairs[name] = (getattr(settings, name) and True, bound.searches)
    for name, (given, measured) in pairs.items():
        if given is not None and given != measured:
            raise would_void(name)
    own_signals_in(settings).require(bound.own_signals, "the policy")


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
