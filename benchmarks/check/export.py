"""Writes each answer's scores, and each labelled sentence's: export.py DATA_FOLDER WORK_FOLDER"""

import csv
import json
import sys
from pathlib import Path

from parts import measured_sentences
from scipy.special import expit

from demur.evaluation.runs.folder import load_run

COLUMNS = ["part", "id", "group", "supported", "score", "entailment", "overlap"]


def sentence_scores(assessment, measured):
    """Each sentence's span, with demur's score, the verifier's own, and the share of its words."""
    for sentence, (_, parts) in zip(assessment.sentences, measured, strict=True):
        if sentence.score is not None:
            entailment = min(expit(one.entailment_odds) if one else 0 for one in parts)
            overlap = min(one.words if one else 0 for one in parts)
            yield sentence.start, sentence.end, (sentence.score, entailment, overlap)


def weakest(sentences, start, end, default):
    inside = [scores for low, high, scores in sentences if min(high, end) - max(low, start) > 2]
    return [round(min(column), 5) for column in zip(*inside, strict=True)] or [default] * 3


data, work = map(Path, sys.argv[1:])
tables = {"answers.csv": [COLUMNS], "sentences.csv": [[*COLUMNS, "start"]]}
for part in ("lfqa-fit", "lfqa-test", "ragtruth-fit", "ragtruth-test"):
    run = load_run(work / part)
    rows = map(json.loads, (data / f"{part}.jsonl").read_text().splitlines())
    for row, measured in zip(rows, measured_sentences(run.questions.values()), strict=True):
        (assessment,) = run.records[run.manifest.plans[0].model, row["id"]].assessments
        sentences, known = (
            list(sentence_scores(assessment, measured)),
            [part, row["id"], row["group"]],
        )
        # An answer that no threshold releases scores 0, and a sentence that goes unchecked 1.
        scores = weakest(sentences, 0, len(row["answer"]), 0)
        tables["answers.csv"].append([*known, int(row["correct"]), *scores])
        for label in row.get("sentence_labels", ()):
            scores = weakest(sentences, label["start"], label["end"], 1)
            tables["sentences.csv"].append(
                [*known, int(label["supported"]), *scores, label["start"]]
            )
for name, table in tables.items():
    with (Path(__file__).parent / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(table)
