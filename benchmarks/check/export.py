"""Writes each answer's score to scores.csv: export.py DATA_FOLDER WORK_FOLDER"""

import csv
import sys
from pathlib import Path

from sets import SETS, path_of, rows_of

data, work = map(Path, sys.argv[1:])
inputs = {name: path_of(data, name, "test") for name in SETS}
inputs["injected"] = work / "injected.jsonl"
with (Path(__file__).parent / "scores.csv").open("w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["verifier", "set", "id", "group", "correct", "outcome", "cause", "score"])
    for verifier in ("replayed", "embedded"):
        for name, path in inputs.items():
            output = work / f"{verifier}-{name}.jsonl"
            pairs = zip(rows_of(path), rows_of(output), strict=True) if output.exists() else ()
            for row, decision in pairs:
                known = [verifier, name, row["id"], row["group"], int(row["correct"])]
                table.writerow(known + [decision[one] for one in ("outcome", "cause", "score")])
