"""Whole commands, from start to decision, with the models downloaded. Run on an idle machine.

python start.py [SOURCE]

SOURCE is the folder `src` of another commit. Its `ask` is timed in turn with this one's.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
QUESTIONS = (
    "Who wrote the novel Middlemarch?",
    "Which river flows through Budapest?",
    "What did the first lighthouse keeper of Tasmania call his dog?",
)
ANSWER = "You may keep it for three weeks. Late books cost 50 cents a day."


def timed(*arguments, **variables):
    """Seconds and peak gigabytes, with an empty reply cache."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"DEMUR_CACHE": f"{scratch}/replies.sqlite", **variables}
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {arguments}")
        return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def ask(question, **variables):
    return timed("-m", "demur", "ask", question, **variables)


def check(folder):
    rows = Path(folder, "answer.csv")
    context = (ROOT / "examples/handbook.txt").read_text().replace('"', '""')
    rows.write_text(f'answer,context\n{ANSWER},"{context}"\n')
    return timed("-m", "demur", "check", rows, "-o", Path(folder, "checked.csv"))


def show(work, runs):
    seconds, gigabytes = zip(*runs, strict=True)
    each = ", ".join(f"{one:.1f}" for one in seconds)
    print(
        f"{work}: {statistics.median(seconds):.1f} s ({each}), {max(gigabytes):.2f} GB", flush=True
    )


def main(other=None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HF_ASSETS_CACHE"] = scratch
        show("ask, the first time", [ask(QUESTIONS[0])])
        show("check, the first time", [check(scratch)])
        pairs = [(ask(one), other and ask(one, PYTHONPATH=other)) for one in QUESTIONS]
        show("ask", [own for own, _ in pairs])
        if other:
            show(f"ask, in {other}", [theirs for _, theirs in pairs])
        show("check", [check(scratch) for _ in range(3)])
    with tempfile.TemporaryDirectory() as scratch:
        show(
            "make demo, the first time", [timed(ROOT / "examples/demo.py", HF_ASSETS_CACHE=scratch)]
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
