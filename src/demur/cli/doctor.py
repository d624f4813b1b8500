"""`demur doctor`"""

from dataclasses import replace

from demur.cli.options import model_flags, shared
from demur.cli.terminal import show, spending
from demur.errors import DemurError, InputError
from demur.gate.settings import FOR_SOURCES, Settings


@shared("settings", model_flags, without=("trim", *FOR_SOURCES))
def doctor(*, settings: Settings) -> None:
    """Check that a model can be reached and can follow each stage."""
    from demur.cli.running import run_and_close
    from demur.evaluation.statistics.saturation import saturation_warning
    from demur.gate.checkup import check_model
    from demur.gate.gate import Gate
    from demur.steps.context import usage_of
    from demur.steps.signals.catalogue import SIGNALS
    from demur.steps.signals.own import installed_signals

    # A stored reply would say nothing about the service as it is now.
    gate = Gate(replace(settings, cache=False))
    if gate.spec.cites:
        raise InputError("doctor tries the stages of a gate with claims; try this one with ask")
    if gate.spec.checks:
        raise InputError("doctor tries a model that answers; try a verifier with ask --answer")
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
