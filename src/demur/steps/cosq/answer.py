"""The step `answer`: one call makes the candidate answer, from the accepted claims if any."""

import re
from collections.abc import Collection

from demur.core import schema
from demur.core.assessment import Assessment
from demur.core.calls import Reply
from demur.core.question import Question
from demur.core.schema import Schema
from demur.core.scores import mean_confidence
from demur.core.shape import Cue, Fixed, Free, OneOf
from demur.steps.context import Context
from demur.steps.prompt import Prompt
from demur.steps.replies.answers import answer_text, read_answer
from demur.steps.replies.choices import read_choice
from demur.steps.replies.given import Given
from demur.steps.replies.picks import BARE_LABEL

CONFIDENT_MEAN = 0.75
_JUST_A_LABEL = re.compile(rf'{BARE_LABEL}|ABSTAIN|\{{\s*"answer":\s*"(?:[A-Za-z]|ABSTAIN)"\s*\}}')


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
        assessment.bare_label = bool(_JUST_A_LABEL.fullmatch(reply.text.strip()))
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
    def read(reply: str, given: Given) -> str | None:
        if question.options:
            return read_choice(reply, question.options, given)
        return read_answer(reply, given, any_length=not may_decline)

    line = answer_shape(question, may_decline)
    fields = schema.record(**answer_schema(question)) if may_decline and not reasons else None
    if question.options:
        form = "<one option's letter, or ABSTAIN>"
        return Prompt(template, read, (Cue("Answer:"), line), 512, form, schema=fields)
    steps = (Free(160, until=("Answer:", "\n\n"), may_cut=True), Fixed("\n")) if reasons else ()
    shape, form = (*steps, Fixed("Answer:"), line), "Answer: <a few words>"
    return Prompt(template, read, shape, 1024, form, schema=fields, may_decline=may_decline)


def answer_shape(question: Question, may_decline: bool) -> OneOf | Free:
    """What follows `Answer:`."""
    if not question.options:
        return Free(96, whole=True)
    choices = [*question.labels, "ABSTAIN"] if may_decline else question.labels
    return OneOf(tuple(f" {choice}" for choice in choices))


def answer_schema(question: Question) -> dict[str, Schema]:
    if question.options:
        return {"answer": schema.one_of(*question.labels, "ABSTAIN")}
    # It comes second, so that the model looks back at the words that it has just written.
    declining = "True if you cannot answer, or if your answer only says that it is not known."
    return {
        "answer": schema.text("The answer alone."),
        "abstain": {"type": "boolean", "description": declining},
    }


def read_answer_field(
    reply: str, given: Given, question: Question, others: Collection[str]
) -> str | None:
    """For a reply that also holds the fields named in `others`."""
    if not question.options:
        return read_answer(reply, given, others=others)
    answer = answer_text(reply, given, others=others)
    return answer and read_choice(answer, question.options, given)
