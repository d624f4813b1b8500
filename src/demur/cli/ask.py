"""`demur ask`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.options import model_flags, shared
from demur.cli.terminal import note, show
from demur.errors import DemurError
from demur.gate.settings import Settings

if TYPE_CHECKING:
    from demur.core.decision import Claim, Decision


@shared("settings", model_flags)
def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION", show_default=False)],
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="An option to choose from. Repeat for each."),
    ] = None,
    context: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A text to answer from. May be repeated."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of those files, if it is an unusual one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the decision as JSON.")] = False,
    trace: Annotated[bool, typer.Option("--trace", help="Show every prompt and reply.")] = False,
    *,
    settings: Settings,
) -> None:
    """Answer one question, or say why not."""
    from demur.cli.running import run_and_close
    from demur.core.question import Question
    from demur.files.source import decode, read_source
    from demur.gate.gate import Gate
    from demur.steps.context import Calls, replies_to

    passages = [decode(*read_source(file), encoding).lines().read() for file in context or ()]
    asked = Question(question, tuple(option or ()), tuple(passages))
    gate = Gate(settings)
    calls: Calls = {}
    decision, _ = run_and_close(gate.decide_alone(asked, calls=calls), *gate.models.values())
    for number, ((_, request), reply) in enumerate(replies_to(calls).items() if trace else (), 1):
        note(f"--- prompt {number}\n{request.prompt.rstrip()}")
        note(f"--- reply {number}{' (cached)' if reply.cached else ''}\n{reply.text.strip()}\n")
    if as_json:
        import json

        print(json.dumps(decision.model_dump(mode="json"), indent=2))
    if decision.outcome in ("unparseable", "failed"):
        raise DemurError(decision.reason)
    if not as_json:
        show(described(decision, gate.abstention))


def described(decision: "Decision", abstention: str) -> str:
    label = f"{decision.label}) " if decision.label else ""
    parts = [abstention if decision.answer is None else label + decision.answer]
    parts.append("\n".join(map(_claim_lines, decision.claims)))
    parts.append(
        "\n".join(
            f"  {signal.contribution:+.2f}  {signal.name} = {signal.value:.2f}"
            for signal in decision.signals
            if signal.contribution is not None
        )
    )
    verdict = f"{decision.outcome.capitalize()}{' under the policy' * decision.certified}"
    parts.append(
        "\n".join([f"{verdict}: {decision.reason}.", *(f"Note: {n}." for n in decision.notes)])
    )
    return "\n\n".join(filter(None, parts))


def _claim_lines(claim: "Claim") -> str:
    marks = [claim.role, None if claim.accepted else "not used"]
    if claim.supported is False:
        marks.append("not supported by the passages")
    tags = ", ".join(filter(None, marks))
    quote = f'\n         "{claim.quote}"' if claim.supported and claim.quote else ""
    return f"  {claim.confidence:5.0%}  {claim.claim}{f' ({tags})' if tags else ''}{quote}"
