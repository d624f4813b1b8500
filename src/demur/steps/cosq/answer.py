"""The step `answer`: one call makes the candidate answer, from the accepted claims if any."""

from functools import partial

from demur.core.assessment import Assessment
from demur.core.calls import Reply
from demur.core.question import Question
from demur.core.scores import mean_confidence
from demur.core.shape import Cue, Fixed, Free, OneOf
from demur.steps.context import Context
from demur.steps.prompt import Prompt
from demur.steps.replies.answers import answer_text, read_answer
from demur.steps.replies.choices import is_bare_label, read_choice

CONFIDENT_MEAN = 0.75


async def answer(
    assessment: Assessment,
    context: Context,
    *,
    open_template: str,
    choice_template: str,
    may_decline: bool = True,
    reasons: bool = False,
) -> None:
    question = context.question
    template = choice_template if question.options else open_template
    prompt = answer_prompt(template, question, may_decline=may_decline, reasons=reasons)
    # Set before the call, so that an unreadable reply counts as not a bare label.
    assessment.bare_label = False if question.options else None
    candidate, reply = await context.ask(prompt, "answer", **claim_fields(assessment))
    if question.options:
        assessment.bare_label = is_bare_label(reply.text) or reply.text.strip() == "ABSTAIN"
    set_candidate(assessment, question, candidate, reply)
    veto_if_declined(assessment)


def claim_fields(assessment: Assessment) -> dict[str, str]:
    claims, mode = assessment.claims, ""
    if claims:
        mode = "confident" if mean_confidence(claims) >= CONFIDENT_MEAN else "cautious"
    accepted = "\n".join(f"- {claim.claim}" for claim in claims if claim.accepted)
    return {"accepted_facts": accepted, "response_mode": mode}


def set_candidate(
    assessment: Assessment, question: Question, candidate: str | None, reply: Reply
) -> None:
    """`candidate` is a label in multiple choice, and None where the model declined."""
    assessment.answer, assessment.replies["answer"] = candidate, [reply]
    if candidate and question.options:
        assessment.label = candidate
        assessment.answer = question.options[question.labels.index(candidate)]


def veto_if_declined(assessment: Assessment) -> None:
    if "answer" in assessment.replies and assessment.answer is None:
        assessment.veto("model_abstained", "the model declined to answer")


def answer_prompt(
    template: str, question: Question, *, may_decline: bool = True, reasons: bool = False
) -> Prompt[str | None]:
    line = answer_shape(question, may_decline)
    if question.options:
        read, form = (
            partial(read_choice, options=question.options),
            "<one option's letter, or ABSTAIN>",
        )
        return Prompt(template, read, (Cue("Answer:"), line), 512, form)
    steps = (Free(160, until=("Answer:", "\n\n"), may_cut=True), Fixed("\n")) if reasons else ()
    read = partial(read_answer, any_length=not may_decline)
    return Prompt(template, read, (*steps, Fixed("Answer:"), line), 1024, "Answer: <a few words>")


def answer_shape(question: Question, may_decline: bool) -> OneOf | Free:
    """What follows `Answer:`."""
    if not question.options:
        return Free(96)
    choices = [*question.labels, "ABSTAIN"] if may_decline else question.labels
    return OneOf(tuple(f" {choice}" for choice in choices))


def read_answer_field(reply: str, question: Question) -> str | None:
    """For a reply that holds other fields too."""
    if question.options:
        return read_choice(answer_text(reply), question.options)
    return read_answer(reply)
