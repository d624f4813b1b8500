"""The step `rated-answer`: one call gives the answer and one confidence in it."""

from demur.core.assessment import Assessment
from demur.core.decision import Claim
from demur.core.question import Question
from demur.core.shape import Fixed
from demur.steps.context import Context
from demur.steps.cosq.answer import answer_shape, read_answer_field, set_candidate, veto_if_declined
from demur.steps.cosq.claims import RATING
from demur.steps.prompt import Prompt
from demur.steps.replies.confidence import read_confidence
from demur.steps.replies.fields import fields
from demur.steps.replies.given import Given
from demur.steps.replies.text import Unreadable, visible


async def rated_answer(
    assessment: Assessment, context: Context, *, open_template: str, choice_template: str
) -> None:
    question = context.question
    prompt = rated_answer_prompt(choice_template if question.options else open_template, question)
    (candidate, confidence), reply = await context.ask(prompt, "claims")
    set_candidate(assessment, question, candidate, reply)
    veto_if_declined(assessment)
    if candidate is not None:
        claim = Claim(need="the answer", claim=candidate, confidence=confidence, accepted=True)
        assessment.claims, assessment.replies["claims"] = [claim], [reply]


def rated_answer_prompt(template: str, question: Question) -> Prompt[tuple[str | None, float]]:
    def read(reply: str, given: Given) -> tuple[str | None, float]:
        if (found := read_answer_field(reply, given, question, ["confidence"])) is None:
            return None, 0.0
        ratings = [one for one in fields(visible(reply, given), given) if one.name == "confidence"]
        if not ratings:
            raise Unreadable("it has no CONFIDENCE line")
        return found, min(read_confidence(one.line) for one in ratings)

    shape = (Fixed("Answer:"), answer_shape(question, False), *RATING)
    return Prompt(template, read, shape, 512, "Answer: <a few words>\nCONFIDENCE: <0-100>")
