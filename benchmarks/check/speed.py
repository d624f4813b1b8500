"""A whole check beside the same pairs through stock transformers: speed.py DATA_FOLDER

The two take turns on each answer, in processes of their own, so that both meet the same noise.
"""

import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from statistics import fmean, quantiles

from demur import Demur, Scorer
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.models.providers import DEFAULT_VERIFIER
from demur.steps.check.pairs.verifier import EmbeddedVerifier, PairVerifier

EACH = 30


@cache
def gate():
    return Demur(verifier="embedded", cache=False)


@cache
def stock():
    import transformers

    name = DEFAULT_VERIFIER.removeprefix("local:")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype="float32")
    return network.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(name)


def ours(question):
    start = time.perf_counter()
    assert gate().check_many([question])[0].outcome in ("answered", "abstained")
    return time.perf_counter() - start


def theirs(question, batched):
    pairs = []
    # The pairs of the embedded verifier's first look.
    PairVerifier.excerpts = EmbeddedVerifier.excerpts
    PairVerifier.characters = EmbeddedVerifier.characters
    noting = Scorer("noting", lambda some: pairs.extend(some) or [1] * len(some))
    with Demur(verifier=noting, cache=False) as recorder:
        recorder.check_many([question])
    network, tokenizer = stock()
    start = time.perf_counter()
    for batch in filter(None, [pairs] if batched else [[pair] for pair in pairs]):
        network(
            **tokenizer(*map(list, zip(*batch, strict=True)), padding=True, return_tensors="pt")
        )
    return time.perf_counter() - start


def gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main():
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as one, ProcessPoolExecutor(1, spawn) as other:
        for name in ("lfqa-test", "ragtruth-test"):
            answers = read_answers(f"{sys.argv[1]}/{name}.jsonl", Layout(), labelled=False)
            sample = random.Random(1002).sample(list(answers), EACH + 1)
            sides = {
                "demur": (one, ours),
                "stock, an answer in one batch": (other, theirs, True),
                "stock, pair by pair": (other, theirs, False),
            }
            times = {side: [] for side in sides}
            for example in sample:
                for side, (pool, work, *how) in sides.items():
                    times[side].append(pool.submit(work, example.question, *how).result())
            for side, (first, *rest) in times.items():
                slow = quantiles(rest, n=10)[-1]
                print(
                    f"{name}, {side}: mean {fmean(rest):.2f} s, p90 {slow:.2f}, first {first:.1f}"
                )
        peaks = (pool.submit(gigabytes).result() for pool in (one, other))
        print("peak memory: demur {:.2f} GB, stock {:.2f} GB".format(*peaks))


if __name__ == "__main__":
    main()
