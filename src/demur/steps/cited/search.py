"""The step `search`: find the passages that the later steps take as the question's own."""

import json
from dataclasses import replace

from demur.core.assessment import Assessment
from demur.core.calls import Request
from demur.core.collection import Collection
from demur.core.decision import FoundPassage
from demur.core.passage import Passage
from demur.steps.context import Context


async def search(assessment: Assessment, context: Context, *, top_k: int) -> None:
    question = context.question
    if question.passages:
        return
    asked = {
        "question": "\n".join([question.text, *question.options]),
        "history": [{"role": role, "content": text} for role, text in question.history],
        "limit": top_k,
    }
    reply = await context.send("retriever", Request(json.dumps(asked), 0), "search")
    found = json.loads(reply.text)
    assessment.passages = [FoundPassage.model_validate(one) for one in found["passages"]]
    assessment.search_scores = [one["score"] for one in found["passages"] if "score" in one]
    assessment.collection = Collection(*found["collection"]) if "collection" in found else None
    passages = tuple(Passage(**dict(one)) for one in assessment.passages)
    context.question = replace(question, passages=passages)
    if not passages:
        assessment.veto("no_passages", "nothing was found to answer from")
