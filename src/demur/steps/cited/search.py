"""The step `search`: find the passages that the later steps take as the question's own."""

from dataclasses import replace

from demur.core.assessment import Assessment
from demur.core.decision import FoundPassage
from demur.core.passage import origin_of
from demur.core.typed_calls import Search
from demur.steps.context import Context


async def search(assessment: Assessment, context: Context, *, top_k: int) -> None:
    question = context.question
    if question.passages:
        return
    call = Search("\n".join([question.text, *question.options]), question.history, top_k)
    found = await context.result("retriever", call, "search")
    assessment.passages = [
        FoundPassage.model_validate({"text": one.text, **origin_of(one)}) for one in found.passages
    ]
    assessment.search_scores, assessment.collection = found.scores, found.collection
    context.question = replace(question, passages=tuple(found.passages))
    if not found.passages:
        assessment.veto("no_passages", "nothing was found to answer from")
