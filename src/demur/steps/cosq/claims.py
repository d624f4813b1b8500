"""The step `claims`: one call for each need states a claim and rates it. They go out together."""

import re

from demur.core import schema
from demur.core.assessment import Assessment
from demur.core.decision import Claim
from demur.core.question import Question
from demur.core.schema import Schema
from demur.core.shape import Fixed, Free, OneOf, Shape
from demur.steps.context import Context, together
from demur.steps.cosq.needs import ROLE_FIELD
from demur.steps.cosq.passage_check import Passages
from demur.steps.prompt import Prompt
from demur.steps.replies.claims import read_claim
from demur.steps.replies.given import Given
from demur.steps.replies.text import Unreadable

RATING = (Fixed("\nCONFIDENCE:"), OneOf(tuple(f" {rating}" for rating in range(101))))
_CHARACTERS_TO_PICK_FROM = 30_000
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+(?![a-z])|\n(?![a-z])")


async def claims(
    assessment: Assessment, context: Context, *, template: str, with_roles: bool = False
) -> None:
    prompt = claim_prompt(template, context.question, with_role=with_roles)
    needs = assessment.needs
    results = await together(context.ask(prompt, "claims", need=need.text) for need in needs)
    stated = [
        one.model_copy(update={"need": need.text, "role": one.role if with_roles else need.role})
        for need, (one, _) in zip(needs, results, strict=True)
    ]
    assessment.claims = await context.reading(lambda: judged(stated, context))
    assessment.replies["claims"] = [reply for _, reply in results]


def judged(stated: list[Claim], context: Context) -> list[Claim]:
    """A claim that the passages do not support has confidence 0, whatever the model stated."""
    passages = Passages(context.question) if context.question.passages else None
    least = (context.threshold or 0.0) if context.gate.keep == "tau" else context.gate.keep

    def judge(claim: Claim) -> Claim:
        supported = passages.support(claim.claim, claim.quote) if passages else None
        found = {
            "confidence": 0.0 if supported is False else claim.confidence,
            "accepted": supported is not False and claim.confidence >= least,
            "quote": claim.quote if passages else None,
            "supported": supported,
        }
        return claim.model_copy(update=found)

    return list(map(judge, stated))


def claim_prompt(template: str, question: Question, *, with_role: bool) -> Prompt[Claim]:
    def read(reply: str, given: Given) -> Claim:
        rated = read_claim(reply, given, with_role=with_role)
        if question.passages and rated.quote is None and rated.confidence > 0:
            raise Unreadable("it has no QUOTE line")
        return rated

    shape, form, fields = claim_shape(question), claim_form(question), claim_schema(question)
    if with_role:
        fields = {"role": ROLE_FIELD, **fields}
        shape = (Fixed("ROLE:"), OneOf((" critical", " supporting")), Fixed("\n"), *shape)
        form = f"ROLE: <critical or supporting>\n{form}"
    template = f"{template}_quoted" if question.passages else template
    return Prompt(template, read, shape, 512, form, schema=schema.record(**fields))


def claim_schema(question: Question) -> dict[str, Schema]:
    quote = schema.text("The sentence of a passage that says so, word for word, or NONE.")
    return {
        "fact": schema.text("One short sentence."),
        **({"quote": quote} if question.passages else {}),
        "confidence": {"type": "integer", "description": "From 0 to 100."},
    }


def claim_shape(question: Question) -> Shape:
    return (Fixed("FACT:"), Free(160), *_quote_shape(question), *RATING)


def _quote_shape(question: Question) -> Shape:
    """A small model rewords a sentence that it should copy, so it must pick one instead."""
    if not question.passages:
        return ()
    if sum(map(len, question.passages)) > _CHARACTERS_TO_PICK_FROM:
        return (Fixed("\nQUOTE:"), Free(80, may_cut=True))
    sentences = (one for passage in question.passages for one in _SENTENCE_END.split(passage))
    choices = [" ".join(sentence.split()) for sentence in sentences if sentence.strip()]
    return (Fixed('\nQUOTE: "'), OneOf(tuple(dict.fromkeys([*choices, "NONE"]))), Fixed('"'))


def claim_form(question: Question) -> str:
    quote = "QUOTE: <a sentence from the passages, or NONE>\n" if question.passages else ""
    return f"FACT: <one sentence>\n{quote}CONFIDENCE: <0-100>"
