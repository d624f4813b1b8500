"""What the rule for quantities stops: changed_numbers.py DATA_FOLDER

It changes one number in each right answer that the embedded verifier releases.
"""

import re
import sys
from pathlib import Path

from sets import path_of, rows_of

from demur import Demur
from demur.steps.check.pairs.details import RULES

gate, changed = Demur(verifier="embedded"), []
for row in rows_of(path_of(Path(sys.argv[1]), "ragtruth", "fit")):
    question, answer, passages = row["question"], row["answer"], row["context"]
    number = re.search(r"(?<=[a-z] )\d{2,3}(?= [a-z])", answer)
    if row["correct"] and number and gate.check(question, answer, passages).answer:
        wrong = f"{answer[: number.start()]}{int(number[0]) + 7}{answer[number.end() :]}"
        changed.append((question, wrong, passages))
for way in ("with", "without"):
    released = sum(bool(one.answer) for one in gate.check_many(changed))
    print(f"{way} the rule: {released} of {len(changed)} released")
    RULES.pop("quantity", None)
