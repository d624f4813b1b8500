"""Fits steps/check/pairs/small_talk.json on small_talk.tsv, which is model-written and -labelled.

It first prints how the test does on customers' messages that it was not fitted on.
"""

import csv
import json
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from demur.core.text.words import content, stem, words
from demur.steps.check.pairs import small_talk
from demur.steps.check.pairs.small_talk import chance_of_claim, clauses, features


def fit(rows):
    talk = [(asked, text) for is_claim, asked, text in rows if not is_claim]
    counts = Counter(
        word for asked, text in talk for word in set(words(text)) if stem(word) not in asked
    )
    usual = {word for word, count in counts.items() if count > 1 and not word[0].isdigit()}
    # Each clause of small talk is small talk.
    rows = rows + [(False, asked, one) for asked, text in talk for one in clauses(text)[1:]]
    rows += [(False, asked, clauses(text)[0]) for asked, text in talk if clauses(text)[1:]]
    found = [features(text, asked, usual) for _, asked, text in rows]
    seen = Counter(name for one in found for name in one)
    table = DictVectorizer()
    matrix = table.fit_transform([{name: 1 for name in one if seen[name] > 2} for one in found])
    model = LogisticRegression(C=1, fit_intercept=False, max_iter=2000)
    model.fit(matrix, [is_claim for is_claim, _, _ in rows])
    weights = zip(table.feature_names_, model.coef_[0].round(2).tolist(), strict=True)
    return usual, {name: weight for name, weight in weights if abs(weight) >= 0.05}


with (Path(__file__).parent / "small_talk.tsv").open(encoding="utf-8") as file:
    lines = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
rows = [(one["label"] == "claim", content(one["customer"]), one["sentence"]) for one in lines]

held_out = []
for train, test in GroupKFold(10).split(rows, groups=[one["customer"] for one in lines]):
    fitted = fit([rows[at] for at in train])
    held_out += [(rows[at][0], chance_of_claim(rows[at][2], rows[at][1], *fitted)) for at in test]
for most in (0.1, small_talk.MOST_CHANCE, 0.5):
    passed = Counter(is_claim for is_claim, chance in held_out if chance <= most)
    claims = sum(is_claim for is_claim, _ in held_out)
    print(
        f"at {most}: {passed[False]} of {len(held_out) - claims} small talk passes,",
        f"and {passed[True]} of {claims} claims",
    )

usual, weights = fit(rows)
stored = {"usual": " ".join(sorted(usual)), "weights": weights}
small_talk.WEIGHTS.write_text(json.dumps(stored, ensure_ascii=False) + "\n", encoding="utf-8")
