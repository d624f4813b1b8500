"""UQLM's scorers on the same model's direct answers: python uqlm_peer.py RUN > uqlm.csv

Run it in an environment with `uqlm`. The run must have recorded `direct` and `agreement`; UQLM gets
those very replies, their token probabilities and the four samples. Its usual entailment model is
replaced by facebook/bart-large-mnli, and the scorers that need it see the first 60 questions.
"""

import csv
import json
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

from uqlm import BlackBoxUQ
from uqlm.white_box.single_logprobs import SingleLogprobsScorer
from uqlm.white_box.top_logprobs import TopLogprobsScorer

ENTAILMENT_QUESTIONS = 60


def direct_calls(run):
    """For each question's id, its replies by sample number."""
    templates = json.loads((run / "manifest.json").read_text())["plans"][0]["templates"]
    ids = {}
    for line in (run / "questions.jsonl").read_text().splitlines():
        question = json.loads(line)["question"]
        block = templates["question_open"].format(question=question["text"])
        ids[templates["direct_open"].format(question_block=block)] = question["id"]
    replies = defaultdict(dict)
    for call in map(json.loads, (run / "calls.jsonl").read_text().splitlines()):
        if call["prompt"] in ids:
            replies[ids[call["prompt"]]][call["sample"]] = call["reply"]
    return {id: replies[id] for id in ids.values() if len(replies[id]) == 5}


def answer(reply):
    return reply["text"].removeprefix("Answer:").strip()


def logprobs(reply):
    # The given opening has no alternatives, and is not the model's own.
    return [
        {"token": text, "logprob": logprob, "top_logprobs": [{"logprob": p} for p in top.values()]}
        for text, logprob, top in reply["tokens"]
        if top
    ]


def main(run):
    calls = direct_calls(run)
    answers = [answer(replies[0]) for replies in calls.values()]
    samples = [[answer(replies[n]) for n in range(1, 5)] for replies in calls.values()]
    tokens = [logprobs(replies[0]) for replies in calls.values()]
    scores = SingleLogprobsScorer().evaluate(tokens)
    scores |= TopLogprobsScorer(top_k_logprobs=5).evaluate(tokens)
    groups = {
        ("exact_match", "cosine_sim"): None,
        ("noncontradiction", "entailment", "semantic_negentropy"): ENTAILMENT_QUESTIONS,
    }
    for names, count in groups.items():
        scorer = BlackBoxUQ(
            scorers=list(names), use_best=False, nli_model_name="facebook/bart-large-mnli"
        )
        with redirect_stdout(sys.stderr):  # one of its bars shows regardless
            data = scorer.score(answers[:count], samples[:count], show_progress_bars=False).data
        scores |= {name: data[name] for name in names}
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", *scores])
    for index, id in enumerate(calls):
        writer.writerow(
            [id, *(f"{v[index]:.6f}" if index < len(v) else "" for v in scores.values())]
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
