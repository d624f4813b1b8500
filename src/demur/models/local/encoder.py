"""A small network that reads texts and writes none, and how its inputs are put into batches."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from demur.models.local.lanes import Lanes
from demur.models.local.weights import load

Result = TypeVar("Result")
Tokens = dict[str, list[int]]

_TOKENS_AT_ONCE = 1024
_LANES = 2


class Encoder:
    def __init__(self, kind: str, folder: Path, device: str, dtype: str) -> None:
        """`kind` names one of transformers' auto classes."""
        self._network, self._tokenizer = load(folder, device, dtype, kind)
        self._device, self._lanes = device, lanes_for(device)

    def encode(self, *texts: str, longest: int) -> Any:
        """A text or a pair, cut to `longest` tokens. A "[SEP]" in it is text."""
        limits = {"truncation": True, "max_length": longest}
        return self._tokenizer(*texts, **limits, split_special_tokens=True)

    def run(
        self, inputs: Sequence[Any], read: Callable[[Any, Any], Sequence[Result]]
    ) -> list[Result]:
        """`read` is given the network's output for a batch, and the batch's attention mask."""

        @torch.inference_mode()
        def work(batch: list[Any]) -> Sequence[Result]:
            padded = self._tokenizer.pad(batch, return_tensors="pt").to(self._device)
            return read(self._network(**padded), padded["attention_mask"])

        return in_batches(inputs, work, self._lanes)

    def close(self) -> None:
        self._lanes.close()


def lanes_for(device: str) -> Lanes:
    return Lanes(_LANES if device == "cpu" else 1)


def in_batches(
    inputs: Sequence[Tokens], work: Callable[[list[Tokens]], Sequence[Result]], lanes: Lanes
) -> list[Result]:
    """A result for each input, in order."""
    batches = _batches([len(one["input_ids"]) for one in inputs], lanes.count)
    results = lanes.map(lambda batch: work([inputs[at] for at in batch]), batches)
    by_place = {
        at: result
        for batch, some in zip(batches, results, strict=True)
        for at, result in zip(batch, some, strict=True)
    }
    return [by_place[at] for at in range(len(inputs))]


def _batches(lengths: list[int], lanes: int) -> list[list[int]]:
    """Inputs of like length go together, and every lane gets about as many tokens."""
    total = sum(lengths)
    count = lanes * math.ceil(total / (lanes * _TOKENS_AT_ONCE))
    batches: list[list[int]] = [[] for _ in range(count)]
    done = 0
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        batches[(2 * done + lengths[at]) * count // (2 * total)].append(at)
        done += lengths[at]
    return list(filter(None, batches))
