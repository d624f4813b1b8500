"""What the replayed verifier wrote for each sentence: verdict_tokens.py support-chat/test.jsonl

Only replies that passed at once count, since a failing verdict comes with a reason.
"""

import csv
import json
import sys
from pathlib import Path

from demur.steps.check.reply import read_reply

rows = map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
sentences = {row["id"]: len(read_reply(row["answer"]).sentences) for row in rows}
with (Path(__file__).parent / "repairs.csv").open() as file:
    passed = [
        (int(row["verifier_out"]), sentences[row["id"]])
        for row in csv.DictReader(file)
        if (row["verifier"], row["outcome"], row["redrafted"]) == ("strong", "answered", "0")
    ]
tokens, count = map(sum, zip(*passed, strict=True))
most = max(written / lines for written, lines in passed)
print(f"{len(passed)} replies, {count} sentences: {tokens / count:.1f} tokens each,", end=" ")
print(f"and {most:.1f} in the reply with the most")
