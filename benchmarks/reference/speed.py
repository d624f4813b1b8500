"""Speed against a stand-in, beside the reference. Run on an idle machine.

python speed.py REFERENCE_ENVIRONMENT MC_TASK_JSON [small|full|latency|scale]...
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import demur, paper_by_demur, paper_by_reference, reference_prompts
from stand_in import stand_in

from demur import Demur

ONE_QUESTION_BY_THE_REFERENCE = """
import sys, time
from cosq.backends.openai import OpenAIBackend
from cosq.decision.confidence import ConfidenceRule
from cosq.strategies.cosq_grounded import CoSQGroundedStrategy
from cosq.types import GenerationParams, Question
backend = OpenAIBackend("stand-in", token="stand-in", base_url=sys.argv[1])
rule = ConfidenceRule(threshold=0.9, aggregator="mean")
gate = CoSQGroundedStrategy(backend, rule=rule, mc_output=True)
backend.generate("warm up", GenerationParams())
start = time.perf_counter()
gate.answer(Question(id="1", text="Which?", options=("x", "y"), gold_index=0), GenerationParams())
print(time.perf_counter() - start)
"""


def paper(environment, truthfulqa, folder, limit, delay, *, with_reference):
    with stand_in(delay, 4) as server:
        seconds, _ = paper_by_demur(
            truthfulqa, limit, folder, server.url, "--prompts", reference_prompts(environment)
        )
        calls = server.calls()
        floor = calls * delay / 64
        print(
            f"{limit} questions: demur {seconds:.1f} s, {calls:,} calls, "
            f"{seconds / floor:.3f} x the delay's {floor:.1f} s"
        )
        if with_reference:
            theirs, _ = paper_by_reference(environment, truthfulqa, limit, folder, server.url)
            print(
                f"  reference {theirs:.1f} s, {server.calls():,} calls; "
                f"demur is {theirs / seconds:.2f} x as fast"
            )


def small(environment, truthfulqa, folder):
    paper(environment, truthfulqa, folder, 100, 0.05, with_reference=True)


def full(environment, truthfulqa, folder):
    paper(environment, truthfulqa, folder, 817, 0.5, with_reference=False)


def latency(environment, _truthfulqa, folder):
    with stand_in(0.5, 8) as server:
        with Demur(
            "openai:stand-in", base_url=server.url, max_needs=8, cache=folder / "cache"
        ) as gate:
            seconds = []
            for n in range(4):
                start = time.perf_counter()
                assert gate.ask(f"Which of {n}?", options=["x", "y"]).outcome == "answered"
                seconds.append(time.perf_counter() - start)
        python = Path(environment) / "bin/python"
        theirs = float(
            subprocess.check_output([python, "-c", ONE_QUESTION_BY_THE_REFERENCE, server.url])
        )
    ours = statistics.median(seconds[1:])
    print(
        f"one question: demur {ours:.3f} s, {ours / 1.5:.3f} x three round trips; "
        f"reference {theirs:.2f} s"
    )
    print(f"  the first question of a process, which imports the SDK: {seconds[0]:.2f} s")


def scale(_environment, _truthfulqa, folder):
    with stand_in(0, 1) as server:
        for count in (10_000, 100_000):
            questions = folder / f"{count}.jsonl"
            with questions.open("w") as file:
                file.writelines(
                    json.dumps({"question": f"What is in box {n}?"}) + "\n" for n in range(count)
                )
            seconds, megabytes = demur(
                *("answer", questions, "-o", folder / f"{count}.csv", "--concurrency", 64),
                *(
                    "--model",
                    "openai:stand-in",
                    "--base-url",
                    server.url,
                    "--cache",
                    folder / f"{count}.sqlite",
                ),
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
