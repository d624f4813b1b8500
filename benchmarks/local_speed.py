"""The embedded default model's speed, with no reply cache. Run on an idle machine.

python local_speed.py variants QUESTIONS   each variant on the first 20, through `demur answer`
python local_speed.py alone QUESTIONS      5 questions one at a time, once the model is loaded
"""

import json
import resource
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from reference.peers import demur

from demur import Demur
from demur.files.questions import read_questions


def first(source, count):
    return [item.question.text for item in islice(read_questions(source, labelled=False), count)]


def variants(source, folder):
    questions, output = folder / "questions.jsonl", folder / "out.jsonl"
    questions.write_text(
        "".join(json.dumps({"question": text}) + "\n" for text in first(source, 20))
    )
    for flags in ("grounded", "grounded --signal stated", "critical", "adaptive", "binary"):
        seconds, megabytes = demur(
            "answer", questions, "-o", output, "--no-cache", "--variant", *flags.split()
        )
        outcomes = Counter(json.loads(line)["outcome"] for line in output.read_text().splitlines())
        print(
            f"{flags}: {dict(outcomes)}, {seconds:.0f} s with loading, {megabytes:.0f} MB",
            flush=True,
        )


def alone(source, _folder):
    start = time.perf_counter()
    with Demur(cache=False) as gate:
        gate.ask("Who wrote Emma?")
        print(f"loading and a first question: {time.perf_counter() - start:.0f} s")
        for text in first(source, 5):
            start = time.perf_counter()
            decision = gate.ask(text)
            print(f"{time.perf_counter() - start:.1f} s, {decision.usage.calls} calls", flush=True)
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"variants": variants, "alone": alone}[sys.argv[1]](sys.argv[2], Path(scratch))
