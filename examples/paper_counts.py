"""Turns the paper's published results into a table for demur report: paper_counts.py FILE

FILE is paper/results/truthfulqa_model_conditions.csv, from the source release of cosq 0.2.1.
"""

import csv
import sys
from pathlib import Path

out = csv.writer(sys.stdout, lineterminator="\n")
out.writerow(["model", "condition", "threshold", "correct", "wrong", "abstained", "unparseable"])
with Path(sys.argv[1]).open(encoding="utf-8-sig", newline="") as file:
    for row in csv.DictReader(file):
        # A condition is written as cot_mc, or with its threshold as grounded_mc_mean090.
        variant, _, rest = row["condition"].partition("_mc")
        threshold = int(rest.removeprefix("_mean")) / 100 if rest else ""
        counts = [row[name] for name in ("correct", "wrong", "idk", "unparseable_count")]
        out.writerow([row["model_id"], variant, threshold, *counts])
