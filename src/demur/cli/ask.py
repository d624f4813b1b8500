"""`demur ask`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.options import with_settings
from demur.cli.terminal import note, show
from demur.errors import DemurError, InputError
from demur.gate.settings import Settings

if TYPE_CHECKING:
    from demur.core.decision import Claim, Decision, FoundPassage, Sentence

_NEAREST = 3
# More than the longest context takes in any encoding.
_MAX_CONTEXT_BYTES = 10_000_000


@with_settings()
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
    answer: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Check this answer against the context; write none."),
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its group, under a policy that has groups.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of those files, if it is an unusual one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the decision as JSON.")] = False,
    trace: Annotated[bool, typer.Option("--trace", help="Show every prompt and reply.")] = False,
    *,
    settings: Settings,
) -> None:
    """Answer one question, or check an answer to it."""
    from demur.cli.running import run_and_close
    from demur.core.passage import Passage
    from demur.core.question import Question
    from demur.files.source import decode, read_source
    from demur.formats.calls import as_stored, stored_request
    from demur.gate.gate import Gate
    from demur.steps.context import Calls, replies_to

    passages = [
        Passage(
            decode(*read_source(file, _MAX_CONTEXT_BYTES), encoding).lines().read(),
            source=file.name.encode(errors="replace").decode(),
        )
        for file in context or ()
    ]
    asked = Question(question, tuple(option or ()), tuple(passages), answer=answer, group=group)
    if answer is not None and not passages:
        raise InputError("--answer is checked against its sources; give them with --context")
    if passages and (searched := settings.given("docs", "retriever")):
        raise InputError(f"--context and {searched} both give the sources; leave out one")
    gate = Gate.for_a_command(settings, asked)
    calls: Calls = {}
    decision, _ = run_and_close(gate.decide_alone(asked, calls=calls), *gate.models.values())
    for number, ((_, call), returned) in enumerate(replies_to(calls).items() if trace else (), 1):
        request, reply = stored_request(call), as_stored(call, returned)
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
    if decision.sentences is None:
        parts.append("\n".join(map(_claim_lines, decision.claims)))
    parts.append("\n".join(map(_sentence_lines, decision.sentences or ())))
    if decision.answer is None and decision.passages:
        nearest = enumerate(decision.passages[:_NEAREST])
        parts.append("\n".join(["Nearest passages:", *(_passage_line(*one) for one in nearest)]))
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


def _passage_line(place: int, passage: "FoundPassage") -> str:
    from demur.core.places import opening_of, place_of

    return f'  {place_of(passage, place)}: "{opening_of(passage)}"'


def _sentence_lines(sentence: "Sentence") -> str:
    from demur.core.places import place_of

    text = " ".join(sentence.text.split())
    if sentence.score is None:
        return f"  {'no claim' if sentence.verdict else 'not checked':<17}  {text}"
    lines = [
        f"  {'supported' if sentence.supported else 'UNSUPPORTED':<12}{sentence.score:5.0%}  {text}"
    ]
    lines += [f"({sentence.reason})"] if sentence.reason else []
    lines += [f'{place_of(one)}: "{" ".join(one.text.split())}"' for one in sentence.citations]
    return f"\n{'':<23}".join(lines)


def _claim_lines(claim: "Claim") -> str:
    marks = [claim.role, None if claim.accepted else "not used"]
    if claim.supported is False:
        marks.append("not supported by the passages")
    tags = ", ".join(filter(None, marks))
    quote = f'\n         "{claim.quote}"' if claim.supported and claim.quote else ""
    return f"  {claim.confidence:5.0%}  {claim.claim}{f' ({tags})' if tags else ''}{quote}"
