"""Indexing and search at one size: index.py DATA_FOLDER PAGES words|hybrid

Each page is a file of about 1,000 characters: sentences of the help-desk pages, drawn at random.
The questions are the help desk's, with their earlier turns. Run each size in a process of its own.
"""

import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from demur.core.text.segments import segments
from demur.documents.queries import queries
from demur.documents.retrievers import open_index

PAGE_CHARACTERS = 1_000
data, pages, search = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
texts = [file.read_text() for file in sorted(data.glob("help-desk-*/*.txt"))]
sentences = [one.statement for text in texts for one in segments(text) if len(one.statement) < 300]
rows = [json.loads(line) for line in (data / "help-desk-test.jsonl").read_text().splitlines()]
chance = random.Random(0)


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


with tempfile.TemporaryDirectory() as scratch:
    os.environ["DEMUR_CACHE"] = f"{scratch}/cache/replies.sqlite"
    folder = Path(scratch, "docs")
    for number in range(pages):
        text = ""
        while len(text) < PAGE_CHARACTERS - 50:
            text += chance.choice(sentences) + " "
        file = folder / str(number // 100) / f"{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    index, building = timed(open_index, folder, search)
    index.search(queries("first", ()), 5)
    times = [timed(index.search, queries(row["question"], row["history"]), 5)[1] for row in rows]
    file.write_text("An edited page.")
    _, updating = timed(index.refresh)
    index.close()
    print(
        f"{pages:,} pages, {index.latest.passages:,} passages, {search}: "
        f"built in {building:.1f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB of memory, "
        f"{index.path.stat().st_size / 1e6:.0f} MB on disk; one edit {updating:.2f} s; a search "
        f"{1e3 * statistics.median(times):.0f} ms, 95% within "
        f"{1e3 * statistics.quantiles(times, n=20)[-1]:.0f} ms, longest {1e3 * max(times):.0f} ms"
    )
