"""The labelled sets that the check is measured on."""

import json

from sklearn.metrics import roc_auc_score

SETS = ("support-chat", "ragtruth", "mtrag", "records", "recent")
THRESHOLD = 0.5


def path_of(data, name, part):
    if name == "support-chat":
        return data / name / f"{part}.jsonl"
    return data / "supported-answers" / f"{name}-{part}.jsonl"


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def figures(scores, correct):
    """The AUROC, and how many right and wrong answers are released."""
    released = [
        is_right for score, is_right in zip(scores, correct, strict=True) if score >= THRESHOLD
    ]
    return roc_auc_score(correct, scores), released.count(True), released.count(False)
