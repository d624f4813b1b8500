"""Fits steps/check/pairs/blend.py on the fit parts, and leaves out each rule: fit.py DATA_FOLDER

The model's verdicts come from the reply cache after the first pass.
"""

import sys
from pathlib import Path

import numpy as np
from sets import SETS, figures, path_of, rows_of
from sklearn.linear_model import LogisticRegression

from demur import Demur
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.steps.check.pairs import blend, verifier
from demur.steps.check.pairs.details import RULES

# Nearly all sentences are supported, so a sentence passes only at these log-odds of being so.
PASSES_AT = 1.1
# RAGTruth's answers are the likest to users', and have few unsupported sentences.
WEIGHT_OF_A_FAULT = {"ragtruth": 2.5}

paths = {name: path_of(Path(sys.argv[1]), name, "fit") for name in SETS}
gate, seen = Demur(verifier="embedded"), []


def watched(trial, *rest):
    seen.append((trial.claim, blend.features(trial, *rest)))
    return blend.blended(trial, *rest)


def decisions(name):
    for item in read_answers(paths[name], Layout(), labelled=False):
        seen.clear()
        yield gate.check_many([item.question])[0]


def faults_in(row):
    """The unsupported texts of an answer. None where they are not marked."""
    if row["correct"]:
        return []
    marked = [row["answer"][start:end] for start, end in row.get("unsupported", ())]
    return marked or (row.get("wrong_text") and [row["wrong_text"]]) or None


def is_in(fault, text):
    fault, text = ("".join(filter(str.isalnum, one.lower())) for one in (fault, text))
    return bool(text) and (fault[:40] in text or fault[-40:] in text or text in fault)


verifier.blended = watched
table, labels, weights = [], [], []
for name in SETS:
    for row, _ in zip(rows_of(paths[name]), decisions(name), strict=True):
        faults = faults_in(row)
        for claim, found in dict(seen[::-1]).items() if faults is not None else ():
            table.append([found.get(feature, 0.0) for feature in blend.WEIGHTS])
            labels.append(not any(is_in(fault, claim.text) for fault in faults))
            weights.append(1 if labels[-1] else WEIGHT_OF_A_FAULT.get(name, 1))
model = LogisticRegression(C=3, max_iter=1000).fit(np.array(table, float), labels, weights)
print("INTERCEPT =", round(model.intercept_[0] - PASSES_AT, 2))
print("WEIGHTS =", dict(zip(blend.WEIGHTS, model.coef_[0].round(2).tolist(), strict=True)))

print("\nWith the weights in the source: AUROC, right released, wrong released")
print(f"| Without | {' | '.join(SETS)} |\n|---|{'---|' * len(SETS)}")
for rule in ["", *RULES]:
    verifier.RULES = {name: one for name, one in RULES.items() if name != rule}
    cells = []
    for name in SETS:
        correct = [row["correct"] for row in rows_of(paths[name])]
        auroc, right, wrong = figures([one.score or 0 for one in decisions(name)], correct)
        cells.append(f"{auroc:.3f}, {right}, {wrong}")
    print(f"| {rule or 'Nothing'} | {' | '.join(cells)} |", flush=True)
