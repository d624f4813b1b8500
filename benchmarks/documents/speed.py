"""Seconds for a question asked alone, once the models are loaded: speed.py FOLDER STYLE N"""

import json
import random
import resource
import statistics
import sys
import time
from pathlib import Path

from demur import Demur, Question

folder, style, count = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
rows = list(map(json.loads, folder.with_suffix(".jsonl").read_text().splitlines()))
sample = random.Random(0).sample(rows, count)
written, declined_early = [], []
with Demur(docs=folder, style=style, cache=False) as gate:
    started = time.perf_counter()
    gate.ask("Who founded the library?", passages=["Ada Lind founded the library."])
    gate.ask("Any zebras?")
    print(f"loading: {time.perf_counter() - started:.0f} s")
    for row in sample:
        started = time.perf_counter()
        decision = gate.ask(Question(row["question"], history=row.get("history", ())))
        times = declined_early if decision.cause == "nothing_relevant" else written
        times.append(time.perf_counter() - started)
every = written + declined_early
for name, times in (("all", every), ("written", written), ("declined early", declined_early)):
    if times:
        middle = f"mean {statistics.fmean(times):.1f} s, median {statistics.median(times):.1f} s"
        print(f"{name}: {len(times)} questions, {middle}, longest {max(times):.1f} s")
print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
