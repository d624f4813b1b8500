"""A whole check beside the same pairs through stock transformers: speed.py DATA_FOLDER

The two take turns on each answer, in processes of their own, so that both meet the same noise.
demur's time includes its search and its rules. Stock's is only that of the network.
"""

import multiprocessing
import random
import resource
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import chain
from statistics import fmean, quantiles
from unittest.mock import patch

from demur import Demur
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.models.local.entailment import Entailment
from demur.models.providers import DEFAULT_VERIFIER

EACH = 30
SCORE = Entailment.__call__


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
    """With the pairs of each call to the model. The second call is for claims that failed."""
    with patch.object(Entailment, "__call__", autospec=True, side_effect=SCORE) as model:
        start = time.perf_counter()
        assert gate().check_many([question])[0].outcome in ("answered", "abstained")
        return time.perf_counter() - start, [call.args[1].pairs for call in model.call_args_list]


def theirs(batches):
    network, tokenizer = stock()
    start = time.perf_counter()
    for batch in batches:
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
            times = defaultdict(list)
            for example in sample:
                seconds, calls = one.submit(ours, example.question).result()
                times["demur"].append(seconds)
                ways = {"in batches": calls, "one by one": [[pair] for pair in chain(*calls)]}
                for way, batches in ways.items():
                    times[f"stock, {way}"].append(other.submit(theirs, batches).result())
            for side, (first, *rest) in times.items():
                slow = quantiles(rest, n=10)[-1]
                print(
                    f"{name}, {side}: mean {fmean(rest):.2f} s, p90 {slow:.2f}, first {first:.1f}"
                )
        peaks = (pool.submit(gigabytes).result() for pool in (one, other))
        print("peak memory: demur {:.2f} GB, stock {:.2f} GB".format(*peaks))


if __name__ == "__main__":
    main()
