"""`demur doctor`"""

from dataclasses import replace
from typing import TYPE_CHECKING

from demur.cli.options import model_flags, shared
from demur.cli.terminal import show, spending
from demur.errors import DemurError
from demur.gate.settings import FOR_SOURCES, Settings

if TYPE_CHECKING:
    from demur.gate.gate import Gate


@shared("settings", model_flags, without=("trim", *FOR_SOURCES))
def doctor(*, settings: Settings) -> None:
    """Check that a model can be reached, follows each stage, and can verify answers."""
    from demur.gate.gate import Gate, with_loaded_policy
    from demur.gate.purposes import main_purpose, only_for
    from demur.gate.verifiers import served_model

    # A stored reply would say nothing about the service as it is now.
    settings = with_loaded_policy(replace(settings, cache=False))
    if main_purpose(settings) != "answer":
        _try_verifier(Gate(settings))
        return
    if settings.model or served_model(settings) or not settings.verifier:
        _try_stages(Gate(only_for("answer", settings)))
    if not settings.policy and (settings.verifier or served_model(settings)):
        gate = Gate(only_for("check", settings))
        _try_verifier(gate, must_pass=bool(settings.verifier))


def _try_verifier(gate: "Gate", *, must_pass: bool = True) -> None:
    """A model that nobody named as the verifier may be meant only for answering."""
    from demur.cli.running import run_and_close
    from demur.gate.examples import EXAMPLES, mistakes_of
    from demur.gate.verifiers import shown_name

    mistakes = run_and_close(mistakes_of(gate.spec, gate.models), *gate.models.values())
    show(f"verifier: {shown_name(gate.verifier)}")
    for name in EXAMPLES:
        show(f"  {name}: {f'WRONG, it {mistakes[name]} it' if name in mistakes else 'ok'}")
    remedy = "to check or cite, give --verifier a stronger model, or embedded"
    if mistakes and must_pass:
        raise DemurError(f"{gate.verifier} cannot verify answers; {remedy}")
    if mistakes:
        show(f"warning: {gate.verifier} cannot verify answers; {remedy}")


def _try_stages(gate: "Gate") -> None:
    from demur.cli.running import run_and_close
    from demur.evaluation.statistics.saturation import saturation_warning
    from demur.gate.checkup import check_model
    from demur.steps.context import usage_of
    from demur.steps.signals.catalogue import SIGNALS
    from demur.steps.signals.own import installed_signals

    for identity in gate.spec.identities.values():
        show(", ".join(f"{name} {value}" for name, value in identity.items()))
    found = run_and_close(check_model(gate), *gate.models.values())
    show(f"reachable: yes ({spending(usage_of(found.replies))})")
    for stage, problem in found.problems.items():
        fine = "ok after a reminder" if stage in found.reminded else "ok"
        show(f"format of {stage}: {f'FAILED, {problem}' if problem else fine}")
    has_tokens = all(reply.tokens for reply in found.replies)
    why = gate.models["answerer"].why_no_logprobs
    without = f"no (this model {why})" if why else "no"
    show(f"token probabilities: {'yes' if has_tokens else without}")
    usable = [name for name, one in SIGNALS.items() if has_tokens or not one.needs_tokens]
    show(f"signals: {', '.join(usable + installed_signals())}; in use: {gate.spec.signal}")
    if dropped := sorted({name for reply in found.replies for name in reply.dropped}):
        show(f"parameters that the service refuses: {', '.join(dropped)}")
    ratings = found.unknowable_ratings
    show(f"ratings of unknowable things: {', '.join(f'{one:.0%}' for one in ratings) or 'none'}")
    warning = saturation_warning(gate.spec.model, ratings, gives_logprobs=has_tokens)
    if warning and min(ratings) >= 0.5:
        show(f"warning: {warning}")
    if failed := [stage for stage, problem in found.problems.items() if problem]:
        raise DemurError(
            f"the model did not follow {', '.join(failed)}; try another model or --prompts"
        )
