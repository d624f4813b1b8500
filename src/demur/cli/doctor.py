"""`demur doctor`"""

from dataclasses import replace

from demur.cli.options import model_flags, shared
from demur.cli.terminal import show, spending
from demur.errors import DemurError
from demur.method.flags import Flags


@shared("flags", model_flags)
def doctor(*, flags: Flags) -> None:
    """Check that a model can be reached and can follow each stage."""
    from demur.cli.running import run_and_close
    from demur.evaluation.saturation import saturation_warning
    from demur.method.calls import usage_of
    from demur.method.checkup import check_model
    from demur.method.configure import Configuration
    from demur.method.signals.catalogue import SIGNALS

    # A stored reply would say nothing about the service as it is now.
    configuration = Configuration(replace(flags, cache=False))
    model, signal = configuration.model, configuration.gate().settings.signal
    show(", ".join(f"{name} {value}" for name, value in model.identity().items()))
    found = run_and_close(check_model(configuration), model)
    show(f"reachable: yes ({spending(usage_of(found.replies))})")
    for stage, problem in found.problems.items():
        fine = "ok after a reminder" if stage in found.reminded else "ok"
        show(f"format of {stage}: {f'FAILED, {problem}' if problem else fine}")
    has_tokens = all(reply.tokens for reply in found.replies)
    show(f"token probabilities: {'yes' if has_tokens else 'no'}")
    usable = [name for name, one in SIGNALS.items() if has_tokens or not one.needs_tokens]
    show(f"signals: {', '.join(usable)}; in use: {signal}")
    if dropped := sorted({name for reply in found.replies for name in reply.dropped}):
        show(f"parameters that the service refuses: {', '.join(dropped)}")
    ratings = found.unknowable_ratings
    show(f"ratings of unknowable things: {', '.join(f'{one:.0%}' for one in ratings) or 'none'}")
    warning = saturation_warning(model.name, ratings, gives_logprobs=has_tokens)
    if warning and min(ratings) >= 0.5:
        show(f"warning: {warning}")
    if failed := [stage for stage, problem in found.problems.items() if problem]:
        raise DemurError(
            f"the model did not follow {', '.join(failed)}; try another model or --prompts"
        )
