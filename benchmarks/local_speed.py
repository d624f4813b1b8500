"""The embedded default model's speed, with no reply cache. Run on an idle machine.

python local_speed.py QUESTIONS

It asks 3 questions one at a time, then runs `demur answer` on the first 20 with each variant. The
weights are loaded once, so that the seconds are those of the questions.
"""

import json
import resource
import sys
import tempfile
import time
from functools import cache
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from demur import Demur
from demur.cli.main import app
from demur.files.questions import read_questions
from demur.models.local import engine

RUNS = ("grounded", "grounded --signal stated", "critical", "adaptive", "binary")


def alone(texts):
    with Demur(cache=False) as gate:
        for number, text in enumerate(texts):
            start = time.perf_counter()
            gate.ask(text)
            loading = " with loading" if number == 0 else ""
            print(f"one question: {time.perf_counter() - start:.1f} s{loading}", flush=True)


def variants(texts, folder):
    questions = folder / "questions.jsonl"
    questions.write_text("".join(json.dumps({"question": text}) + "\n" for text in texts))
    for flags in RUNS:
        command = ["answer", str(questions), "-o", str(folder / "out.jsonl"), "--no-cache"]
        start = time.perf_counter()
        app([*command, "--variant", *flags.split()], standalone_mode=False)
        print(f"{flags}: {(time.perf_counter() - start) / len(texts):.1f} s a question", flush=True)


if __name__ == "__main__":
    items = islice(read_questions(sys.argv[1], labelled=False), 20)
    first = [item.question.text for item in items]
    with patch.object(engine, "load", cache(engine.load)), tempfile.TemporaryDirectory() as scratch:
        alone(first[:3])
        variants(first, Path(scratch))
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
