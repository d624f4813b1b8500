"""How quickly, and in how much memory, demur refuses what is past a limit; and the grader's growth.

    python benchmarks/limits.py
    PYTHONPATH=../earlier/src python benchmarks/limits.py --only Parquet

Each refusal is the real command in a process of its own. To add one, yield it from `refusals`.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import demur
from demur.evaluation.grading.rules.match import is_correct

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.models import swollen
from tests.support import oversized
from tests.support.capped import run_capped
from tests.support.server import StandIn

# In full, since each command runs in a folder of its own.
SOURCE = Path(demur.__file__).resolve().parents[1]
CAP_MB = 4_000
GIVE_UP_SECONDS = 60


def refusals(only):
    """Each case's name, the limit that it must name, its arguments, and options of `run_capped`.

    A case runs while this waits at its `yield`, so a `with` around that can hold a server.
    """
    for case in oversized.CASES:
        if only in case.name:
            with (
                tempfile.TemporaryDirectory() as folder,
                Path(case.stdin or os.devnull).open() as stdin,
            ):
                arguments = oversized.arguments_for(case, Path(folder))
                size = f" ({Path(folder, case.file).stat().st_size:,} bytes)" if case.file else ""
                yield case.name + size, case.limit, arguments, {"cwd": folder, "stdin": stdin}
    if only in (name := "A gzipped reply that grows to 1.5 GB"):
        reply = swollen.gzipped_reply()
        with StandIn(lambda *_: reply) as server:
            yield name, swollen.LIMIT, ["ask", "Why?", "--base-url", server.url], {}


def print_refusals(only):
    print("| Case | Seconds | CPU seconds | Peak MB | Result |\n|---|---|---|---|---|")
    for name, limit, arguments, options in refusals(only):
        with tempfile.TemporaryDirectory() as cache, StandIn(lambda *_: "") as server:
            env = {"PYTHONPATH": str(SOURCE), "DEMUR_CACHE": f"{cache}/replies.sqlite"}
            env |= oversized.stand_in(server)
            try:
                ended = run_capped(
                    *arguments, **options, env=env, cap_mb=CAP_MB, timeout=GIVE_UP_SECONDS
                )
            except subprocess.TimeoutExpired:
                print(f"| {name} | over {GIVE_UP_SECONDS} | | | stopped |", flush=True)
                continue
        last = "".join(ended.err.strip().splitlines()[-1:])
        result = f"names: {limit}" if limit in ended.err else f"NOT NAMED: {last[:70]}"
        used = f"{ended.seconds:.1f} | {ended.cpu_seconds:.1f} | {ended.peak_mb:.0f}"
        print(f"| {name} | {used} | {result} |", flush=True)


def words(count, start):
    """Different words that all begin with `start`."""
    letters = str.maketrans("0123456789", "bcfghjkmpt")
    return [start + f"{number:06}".translate(letters) for number in range(count)]


def listed(items):
    return f"It is {'; '.join(items)}."


def grader_cases(size):
    """Gold answers, and an answer of about `size` words. Few match, so the search goes on."""
    half, common, names = size // 2, words(size, "w"), words(size, "N")
    return {
        "one short gold answer": (["Paris"], " ".join(common)),
        "a gold answer as long": ([" ".join(words(size, "g"))], " ".join(common)),
        "the same words in reverse": ([" ".join(common)], " ".join(reversed(common))),
        "repeated words": (["red fox " * half + "den"], "fox hole " * half),
        "a repeated name": (["Ann " * size + "Lee"], listed(["Ann"] * size)),
        "many names": ([" and ".join(words(half, "G"))], listed(names)),
        "many numbers": (
            [" and ".join(f"{n}.5 kg" for n in range(half))],
            listed(f"{n} g" for n in range(half)),
        ),
        "many dates": (
            [f"{1 + n % 28} May {1000 + n // 28}" for n in range(half)],
            listed(f"{1 + n % 28} June {1000 + n // 28}" for n in range(half)),
        ),
        "as many aliases": (words(size, "g"), " ".join(common)),
        "aliases that share a surname": (
            [f"{name} Smith" for name in words(half, "G")],
            listed(f"{name} Smith" for name in names[:half]),
        ),
        "aliases that differ by a number": (
            [f"Apollo {3000 + 2 * n}" for n in range(half)],
            listed(f"Apollo {3001 + 2 * n}" for n in range(half)),
        ),
    }


def print_grader(only):
    print("\n| Grader | Words | CPU seconds |\n|---|---|---|")
    for name in (name for name in grader_cases(2) if only in f"grader, {name}"):
        # The longest case that still gets a grade.
        for size in range(1_000, 0, -50):
            start = time.process_time()
            if is_correct("Who were they?", *grader_cases(size)[name]) is not None:
                print(f"| {name} | {size:,} | {time.process_time() - start:.2f} |", flush=True)
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="only the cases whose name has this text")
    arguments = parser.parse_args()
    # As it is once installed.
    compileall.compile_dir(SOURCE / "demur", quiet=1)
    print(f"Measuring {SOURCE}", file=sys.stderr)
    print_refusals(arguments.only)
    print_grader(arguments.only)


if __name__ == "__main__":
    main()
