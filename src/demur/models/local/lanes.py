"""Running batches side by side, each on its own share of the cores.

A small network's operations are too short to share out well, so this is faster than giving every
core to one batch after another.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Lanes:
    def __init__(self, most: int) -> None:
        cores = torch.get_num_threads()
        self.count = min(most, cores)
        self._pool = ThreadPoolExecutor(self.count, "demur-lane")
        started = threading.Barrier(self.count)

        def take_share(_: int) -> None:
            torch.get_num_threads()  # sets up this thread, which would otherwise undo the next line
            torch.set_num_threads(cores // self.count)
            started.wait()

        list(self._pool.map(take_share, range(self.count)))
        # Each lane keeps its own number, but setting it also changed that of threads yet to start.
        torch.set_num_threads(cores)

    def map(self, work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
        return [work(batches[0])] if len(batches) == 1 else list(self._pool.map(work, batches))

    def close(self) -> None:
        self._pool.shutdown()
