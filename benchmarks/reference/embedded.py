"""The embedded engine beside the reference's `hf_local` back end. Run on an idle machine.

python embedded.py REFERENCE_ENVIRONMENT MC_TASK_JSON WORK_FOLDER

The reference answers 8 questions with Grounded, and its calls are kept in WORK_FOLDER. demur's
engine then makes the same calls, stage after stage, with the same number type and token cap and
with no shape to shorten a reply. So both do the same work, and should write the same text. Both run
with the OMP_WAIT_POLICY that demur sets.
"""

import asyncio
import json
import sys
import time
from itertools import groupby
from pathlib import Path

from peers import their_side, write_questions

from demur.core.calls import Request
from demur.models.base import Connection
from demur.models.providers import DEFAULT_MODEL, open_model

QUESTIONS = 8
TOKEN_CAP = 64
FLOAT32 = Connection(DEFAULT_MODEL, dtype="float32")


def by_reference(environment, truthfulqa, folder):
    calls = folder / "reference.json"
    if not calls.exists():
        write_questions(truthfulqa, QUESTIONS, folder / "questions.jsonl")
        revision = open_model(FLOAT32, cache=None).identity()["revision"]
        name = DEFAULT_MODEL.removeprefix("local:")
        their_side(environment, "local", name, revision, TOKEN_CAP, folder)
    return json.loads(calls.read_text())


async def by_demur(traces):
    model = open_model(FLOAT32, cache=None)

    async def question(trace):
        replies = []
        for _, calls in groupby(trace, lambda call: call["stage"].partition("[")[0]):
            requests = (Request(call["prompt"], TOKEN_CAP) for call in calls)
            replies += await asyncio.gather(*map(model.complete, requests))
        return replies

    start = time.perf_counter()
    await model.complete(Request("Hello", 1))
    loaded = time.perf_counter()
    replies = await asyncio.gather(*map(question, traces))
    finished = time.perf_counter()
    await model.aclose()
    return loaded - start, finished - loaded, [reply.text for own in replies for reply in own]


def main(environment, truthfulqa, folder):
    folder.mkdir(parents=True, exist_ok=True)
    theirs = by_reference(environment, truthfulqa, folder)
    loading, seconds, texts = asyncio.run(by_demur(theirs["traces"]))
    written = [call["completion"] for trace in theirs["traces"] for call in trace]
    same = sum(ours.strip() == other.strip() for ours, other in zip(texts, written, strict=True))
    print(f"{len(written)} calls, {same} with the same reply")
    print(f"reference {theirs['seconds']:.0f} s, after {theirs['loading']:.0f} s of loading")
    print(f"demur {seconds:.0f} s, after {loading:.0f} s of loading")
    with_loading = (theirs["seconds"] + theirs["loading"]) / (seconds + loading)
    print(f"{theirs['seconds'] / seconds:.2f} x as fast; {with_loading:.2f} x with loading")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
