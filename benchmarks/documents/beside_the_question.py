"""How often a true sentence passes that does not answer: beside_the_question.py SQUAD_FOLDER

In place of a model's answer, the gate is handed a sentence of the right paragraph, unchanged: once
the one that holds the answer, and once another. So this measures the gate, and no model.
"""

import json
import random
import sys
from pathlib import Path

from demur import Demur
from demur.core.text.segments import segments

QUESTIONS = 50
folder, chance, cases = Path(sys.argv[1]), random.Random(0), []
for row in map(json.loads, folder.with_suffix(".jsonl").read_text().splitlines()):
    sentences = [one.statement for one in segments(row["gold_paragraph"])]
    holding = [one for one in sentences if any(gold in one for gold in row["gold"])]
    if holding and (others := [one for one in sentences if one not in holding]):
        cases.append((row["question"], holding[0], chance.choice(others)))

said = {}
for style in ("full", "short"):
    with Demur(lambda prompt: f"Answer: {said['now']}", docs=folder, style=style) as gate:
        for place, name in ((1, "holds the answer"), (2, "does not")):
            released = supported = 0
            for case in cases[:QUESTIONS]:
                said["now"] = case[place]
                decision = gate.ask(case[0])
                released += decision.outcome == "answered"
                supported += bool(decision.claims) and all(c.supported for c in decision.claims)
            print(f"{style}, {name}: {supported} of {QUESTIONS} supported, {released} released")
