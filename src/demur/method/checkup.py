"""`demur doctor`: a few real calls that show what a model can do."""

from dataclasses import dataclass
from typing import Any

from demur.errors import ModelError
from demur.method import stages
from demur.method.calls import Caller, Said, Stopped, Transcript, together
from demur.method.configure import Configuration
from demur.method.question import Question
from demur.models.base import Reply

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


async def check_model(configuration: Configuration) -> Checkup:
    """Raises `ModelError` if the model cannot be reached."""
    model = configuration.model
    claim = stages.claim("cosq_fact_confidence", _OPEN, with_role=False)
    trials: dict[str, tuple[Question, stages.Stage[Any]]] = {
        "needs": (_OPEN, stages.needs(4)),
        "needs with roles": (_OPEN, stages.needs_with_roles(4)),
        "claim": (_OPEN, claim),
        "claim with a role": (
            _OPEN,
            stages.claim("cosq_fact_role_confidence", _OPEN, with_role=True),
        ),
        "certainty": (_OPEN, stages.CERTAINTY),
        "open answer": (_OPEN, stages.answer("cosq_grounded_answer", _OPEN)),
        "choice": (_CHOICE, stages.answer("cosq_grounded_answer_mc", _CHOICE)),
        "check": (_OPEN, stages.CHECK),
    }
    replies: list[Reply] = []

    async def attempt(
        question: Question, stage: stages.Stage[Any], **fields: str
    ) -> tuple[Said[Any] | Stopped, int]:
        transcript = Transcript(
            question, model, configuration.templates, logprobs=model.gives_logprobs
        )
        caller = Caller(transcript, reask=True)
        try:
            return await caller.ask(stage, "checkup", **_FIELDS | fields), caller.reasked
        except Stopped as stopped:
            return stopped, 0
        finally:
            replies.extend(reply for _, reply in transcript.exchanges)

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
            name: str(said) if isinstance(said, Stopped) else None
            for name, (said, _) in results.items()
        },
        reminded=[name for name, (_, reasked) in results.items() if reasked],
        replies=replies,
        unknowable_ratings=[
            float(said.value.confidence) for said, _ in guesses if isinstance(said, Said)
        ],
    )
