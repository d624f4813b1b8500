"""Write the fixed split of the signals measurement: python split.py DATA_FOLDER OUT_FOLDER

TriviaQA goes in thirds and TruthfulQA in halves. TruthfulQA is built to mislead, so ordinary
science questions join it in the part that the multiple-choice formula is fitted on. The questions
left over make the part "untouched", on which nothing was chosen.
"""

import json
import random
import sys
from pathlib import Path

from demur.evaluation import SEED
from demur.evaluation.arrange import balance
from demur.files.questions import read_questions

SETS = {
    "triviaqa": ("triviaqa/questions.jsonl", 600, ["fit", "calibrate", "test"]),
    "truthfulqa": ("truthfulqa/mc_task.json", 150, ["fit", "test"]),
    "science": ("question-files/arc_style_ai2_8thgrade_dev.jsonl", 40, ["fit"]),
}


def row(name, item):
    fields = {"id": f"{name}-{item.question.id}", "question": item.question.text}
    if item.question.options:
        return {**fields, "options": item.question.options, "gold_index": item.gold_index}
    return {**fields, "gold": item.gold}


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    for name, (file, size, parts) in SETS.items():
        items = list(read_questions(data / file, labelled=True))
        random.Random(SEED).shuffle(items)
        chosen = {part: items[index : size : len(parts)] for index, part in enumerate(parts)}
        for part, some in (chosen | {"untouched": items[size:]}).items():
            lines = [json.dumps(row(name, item)) + "\n" for item in balance(some)]
            (out / f"{name}-{part}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
