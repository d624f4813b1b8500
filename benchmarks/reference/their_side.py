"""Times the reference's Grounded through its Python interface. It runs in its environment."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

from cosq.backends.hf_local import HFLocalBackend
from cosq.backends.openai import OpenAIBackend
from cosq.decision.confidence import ConfidenceRule
from cosq.strategies.cosq_grounded import CoSQGroundedStrategy
from cosq.types import GenerationParams, Question


def measure(backend, questions, params):
    gate = CoSQGroundedStrategy(
        backend, rule=ConfidenceRule(threshold=0.9, aggregator="mean"), mc_output=True
    )
    start = time.perf_counter()
    backend.generate("Hello", GenerationParams(max_new_tokens=1))
    loaded = time.perf_counter()
    records = [gate.answer(question, params) for question in questions]
    return {
        "loading": loaded - start,
        "seconds": time.perf_counter() - loaded,
        "traces": [[asdict(turn) for turn in record.trace] for record in records],
    }


def served(url):
    backend = OpenAIBackend("stand-in", token="stand-in", base_url=url)
    question = Question(id="1", text="Which?", options=("x", "y"), gold_index=0)
    print(measure(backend, [question], GenerationParams())["seconds"])


def local(model, revision, token_cap, folder):
    rows = map(json.loads, Path(folder, "questions.jsonl").read_text().splitlines())
    questions = [
        Question(
            id=row["id"],
            text=row["question"],
            options=tuple(row["options"]),
            gold_index=row["gold_index"],
        )
        for row in rows
    ]
    backend = HFLocalBackend(model, revision, quantization=None, compute_dtype="float32")
    result = measure(backend, questions, GenerationParams(max_new_tokens=int(token_cap)))
    Path(folder, "reference.json").write_text(json.dumps(result))


if __name__ == "__main__":
    {"served": served, "local": local}[sys.argv[1]](*sys.argv[2:])
