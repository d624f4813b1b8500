"""Speed against a stand-in, beside the reference. Run on an idle machine.

python speed.py REFERENCE_ENVIRONMENT MC_TASK_JSON [small|full|latency|scale]...
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from peers import (
    CONCURRENCY,
    demur,
    paper_by_demur,
    paper_by_reference,
    reference_prompts,
    their_side,
)
from stand_in import stand_in

from demur import Demur


def paper(environment, truthfulqa, folder, limit, delay):
    """Returns how many times as fast demur is."""
    with stand_in(delay, 4) as server:
        seconds, _ = paper_by_demur(
            truthfulqa, limit, folder, server.url, "--prompts", reference_prompts(environment)
        )
        calls = server.calls()
        theirs, _ = paper_by_reference(environment, truthfulqa, limit, folder, server.url)
        floor = calls * delay / CONCURRENCY
        print(
            f"{limit} questions: demur {seconds:.1f} s, {calls:,} calls, "
            f"{seconds / floor:.3f} x the delay's {floor:.1f} s; "
            f"reference {theirs:.1f} s, {server.calls():,} calls",
            flush=True,
        )
    return theirs / seconds


def small(environment, truthfulqa, folder):
    ratios = []
    for trial in range(5):
        (folder / str(trial)).mkdir()
        ratios.append(paper(environment, truthfulqa, folder / str(trial), 100, 0.05))
    print(f"{statistics.median(ratios):.2f} x as fast ({min(ratios):.2f} to {max(ratios):.2f})")


def full(environment, truthfulqa, folder):
    paper(environment, truthfulqa, folder, 817, 0.5)


def latency(environment, _truthfulqa, folder):
    with stand_in(0.5, 8) as server:
        with Demur(
            "openai:stand-in", base_url=server.url, max_needs=8, cache=folder / "cache"
        ) as gate:
            seconds = []
            for n in range(6):
                start = time.perf_counter()
                decision = gate.ask(f"Which of {n}?", options=["x", "y"])
                seconds.append(time.perf_counter() - start)
                assert (decision.outcome, decision.usage.calls) == ("answered", 10)
        theirs = float(their_side(environment, "served", server.url))
    first, later = seconds[0], statistics.median(seconds[1:])
    for which, ours in (("the first question of a process", first), ("a later one", later)):
        print(f"{which}: demur {ours:.3f} s, {ours / 1.5:.3f} x three round trips")
    print(f"reference {theirs:.2f} s")


def scale(_environment, _truthfulqa, folder):
    with stand_in(0, 2) as server:
        for count in (10_000, 100_000):
            questions = folder / f"{count}.jsonl"
            with questions.open("w") as file:
                file.writelines(
                    json.dumps({"question": f"What is in box {n}?"}) + "\n" for n in range(count)
                )
            seconds, megabytes = demur(
                *("answer", questions, "-o", folder / f"{count}.csv"),
                *("--model", "openai:stand-in", "--base-url", server.url),
                *("--concurrency", CONCURRENCY, "--cache", folder / f"{count}.sqlite"),
            )
            print(
                f"{count:,} questions: {seconds:.0f} s, "
                f"{server.calls():,} calls, {megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    rows = {row.__name__: row for row in (small, full, latency, scale)}
    for name in sys.argv[3:] or rows:
        with tempfile.TemporaryDirectory() as scratch:
            rows[name](sys.argv[1], sys.argv[2], Path(scratch))
