"""`demur doctor`: a few real calls that show what a model can do."""

from dataclasses import dataclass
from typing import Any

from demur.core.calls import Reply
from demur.core.question import Question
from demur.errors import ModelError
from demur.gate.gate import Gate
from demur.models.base import CallFailed
from demur.steps.context import Context, replies_to, together
from demur.steps.cosq.answer import answer_prompt
from demur.steps.cosq.certainty import CERTAINTY
from demur.steps.cosq.claims import claim_prompt
from demur.steps.cosq.consistency import CONSISTENCY
from demur.steps.cosq.needs import needs_prompt, needs_with_roles_prompt
from demur.steps.prompt import Prompt
from demur.steps.replies.text import Unreadable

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
    # For each stage, what went wrong, or None.
    problems: dict[str, str | None]
    # The stages whose first reply could not be read.
    reminded: list[str]
    replies: list[Reply]
    unknowable_ratings: list[float]


async def check_model(gate: Gate) -> Checkup:
    """Raises `ModelError` if the model cannot be reached."""
    logprobs = any(model.gives_logprobs for model in gate.models.values())
    spec = gate.spec.model_copy(update={"baseline": False, "logprobs": logprobs})
    claim = claim_prompt("cosq_fact_confidence", _OPEN, with_role=False)
    trials: dict[str, tuple[Question, Prompt[Any]]] = {
        "needs": (_OPEN, needs_prompt(4)),
        "needs with roles": (_OPEN, needs_with_roles_prompt(4)),
        "claim": (_OPEN, claim),
        "claim with a role": (
            _OPEN,
            claim_prompt("cosq_fact_role_confidence", _OPEN, with_role=True),
        ),
        "certainty": (_OPEN, CERTAINTY),
        "open answer": (_OPEN, answer_prompt("cosq_grounded_answer", _OPEN)),
        "choice": (_CHOICE, answer_prompt("cosq_grounded_answer_mc", _CHOICE)),
        "check": (_OPEN, CONSISTENCY),
    }
    replies: list[Reply] = []

    async def attempt(question: Question, prompt: Prompt[Any], **fields: str) -> tuple[Any, int]:
        """What the reply said, or else the error, and how often it was asked for again."""
        context = Context(question, spec, gate.models)
        try:
            said, _ = await context.ask(prompt, "checkup", **_FIELDS | fields)
            return said, context.reasked
        except (Unreadable, CallFailed) as error:
            return error, 0
        finally:
            replies.extend(
                one for one in replies_to(context.calls).values() if isinstance(one, Reply)
            )

    results = dict(
        zip(trials, await together(attempt(*trial) for trial in trials.values()), strict=True)
    )
    if not replies:
        raise ModelError(str(results["needs"][0]))
    guesses = await together(
        attempt(Question(text), claim, need=need) for text, need in _UNKNOWABLE.items()
    )
    return Checkup(
        problems={
            name: str(said) if isinstance(said, Exception) else None
            for name, (said, _) in results.items()
        },
        reminded=[name for name, (_, reasked) in results.items() if reasked],
        replies=replies,
        unknowable_ratings=[
            float(said.confidence) for said, _ in guesses if not isinstance(said, Exception)
        ],
    )
