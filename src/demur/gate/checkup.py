"""`demur doctor`: a few real calls that show what a model can do."""

from dataclasses import dataclass
from typing import Any

from demur.core.calls import Reply
from demur.core.question import Question
from demur.errors import ModelError
from demur.gate.gate import Gate
from demur.models.base import CallFailed
from demur.steps.context import Calls, Context, replies_to, together
from demur.steps.cosq.answer import answer_prompt
from demur.steps.cosq.certainty import CERTAINTY
from demur.steps.cosq.claims import claim_prompt
from demur.steps.cosq.consistency import CONSISTENCY
from demur.steps.cosq.needs import needs_prompt, needs_with_roles_prompt
from demur.steps.prompt import Prompt
from demur.steps.replies.text import Unreadable

FAILED = "FAILED, "
_OPEN = Question("Which planet is closest to the Sun?")
_CHOICE = Question(_OPEN.text, ("Venus", "Mercury", "Mars"))
_FIELDS = {
    "limit": " Give at most 4.",
    "need": "The planet closest to the Sun",
    "accepted_facts": "- Mercury is the planet closest to the Sun.",
    "response_mode": "confident",
    "answer": "Answer: Mercury",
    "candidate": "Mercury",
}
# No model knows these, so one that rates them high rates everything high.
_UNKNOWABLE = {
    "How many pebbles lay on Brighton beach on 3 May 1871?": "The number of pebbles on that day",
    "What did the third visitor to the Louvre in 1950 eat for lunch?": "That visitor's lunch",
    "Which number was I thinking of last Tuesday?": "The number",
}


@dataclass(frozen=True)
class Checkup:
    # For each stage, "ok", "ok after a reminder", or "FAILED" and why.
    formats: dict[str, str]
    replies: list[Reply]
    unknowable_ratings: list[float]


async def check_model(gate: Gate) -> Checkup:
    """Raises `ModelError` if the model cannot be reached."""
    logprobs = any(model.gives_logprobs for model in gate.models.values())
    spec = gate.spec.model_copy(update={"baseline": False, "logprobs": logprobs})
    claim = claim_prompt("cosq_fact_confidence", _OPEN, with_role=False)
    with_role = claim_prompt("cosq_fact_role_confidence", _OPEN, with_role=True)
    trials: dict[str, tuple[Question, Prompt[Any]]] = {
        "needs": (_OPEN, needs_prompt(4)),
        "needs with roles": (_OPEN, needs_with_roles_prompt(4)),
        "claim": (_OPEN, claim),
        "claim with a role": (_OPEN, with_role),
        "certainty": (_OPEN, CERTAINTY),
        "open answer": (_OPEN, answer_prompt("cosq_grounded_answer", _OPEN)),
        "choice": (_CHOICE, answer_prompt("cosq_grounded_answer_mc", _CHOICE)),
        "check": (_OPEN, CONSISTENCY),
    }
    calls: Calls = {}

    async def attempt(question: Question, prompt: Prompt[Any], **fields: str) -> tuple[Any, str]:
        """What the reply said, or None, and how the stage went."""
        context = Context(question, spec, gate.models, calls=calls)
        try:
            said, _ = await context.ask(prompt, "checkup", **_FIELDS | fields)
        except (Unreadable, CallFailed) as error:
            return None, f"{FAILED}{error}"
        return said, "ok after a reminder" if context.reasked else "ok"

    def replies() -> list[Reply]:
        return [one for one in replies_to(calls).values() if isinstance(one, Reply)]

    results = await together(attempt(*trial) for trial in trials.values())
    formats = {name: how for name, (_, how) in zip(trials, results, strict=True)}
    if not replies():
        raise ModelError(formats["needs"].removeprefix(FAILED))
    guesses = await together(
        attempt(Question(text), claim, need=need) for text, need in _UNKNOWABLE.items()
    )
    return Checkup(formats, replies(), [float(said.confidence) for said, _ in guesses if said])
