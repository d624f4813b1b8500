"""Fits the weights in steps/check/blend.py on the fit parts: fit.py DATA_FOLDER"""

import sys
from collections import Counter

from parts import examples, measured_sentences
from sklearn.linear_model import LogisticRegression

rows, kinds = [], []
for name in ("lfqa-fit", "ragtruth-fit"):
    answers = examples(f"{sys.argv[1]}/{name}.jsonl")
    for example, sentences in zip(answers, measured_sentences(answers), strict=True):
        for statement, parts in sentences:
            supported = not example.marks_unsupported(
                statement.segment.start, statement.segment.end
            )
            rows += filter(None, parts)
            kinds += [(name, supported) for part in parts if part]

# The two sets and the two labels weigh the same, so that 0.5 is the best balanced threshold.
sizes = Counter(kinds)
weights = [len(kinds) / len(sizes) / sizes[kind] for kind in kinds]
model = LogisticRegression().fit(rows, [supported for _, supported in kinds], weights)
print("intercept", model.intercept_.round(2), "weights", model.coef_[0].round(2))
