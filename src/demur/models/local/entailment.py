"""An entailment model: pairs of texts in, probabilities out."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from demur.core.typed_calls import Chances, Result, Verify
from demur.errors import ModelError
from demur.models.base import CallFailed
from demur.models.local.encoder import Tokens, in_batches, lanes_for
from demur.models.local.finite import finite
from demur.models.local.weights import load_classifier

_LONGEST_PAIR = 512
_SHARED_BY_WINDOWS = 64
# More would be no faster, and would keep the first of the calls waiting for the last.
_TOKENS_SHARED = 2048


class _Job(NamedTuple):
    # For each premise and hypothesis, its windows.
    pairs: list[list[Tokens]]
    result: Future[Result[list[Chances]]]

    @property
    def tokens(self) -> int:
        return sum(len(window["input_ids"]) for pair in self.pairs for window in pair)


class EntailmentEngine:
    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        self._classify, self._tokenizer, labels = load_classifier(folder, device, dtype)
        self._entailment, self._contradiction = _places(labels, folder)
        self._longest = min(self._tokenizer.model_max_length, _LONGEST_PAIR)
        self._worker = ThreadPoolExecutor(1, "demur-verifier")
        self._lanes = lanes_for(device)
        self._waiting: deque[tuple[Verify, Future[Result[list[Chances]]]]] = deque()

    def submit(self, call: Verify) -> Future[Result[list[Chances]]]:
        reply: Future[Result[list[Chances]]] = Future()
        self._waiting.append((call, reply))
        self._worker.submit(self._serve_waiting)
        return reply

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        for _, reply in self._waiting:
            reply.cancel()
        self._lanes.close()

    def _serve_waiting(self) -> None:
        """Calls that arrived while the network was busy share its next batches."""
        jobs: list[_Job] = []
        while self._waiting and sum(job.tokens for job in jobs) < _TOKENS_SHARED:
            call, reply = self._waiting.popleft()
            if reply.set_running_or_notify_cancel():
                try:
                    jobs.append(_Job([self._windows(*pair) for pair in call.pairs], reply))
                except Exception as error:
                    reply.set_exception(error)
        if jobs:
            self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        inputs = [window for job in jobs for pair in job.pairs for window in pair]
        try:
            chances = iter(self._chances_of(inputs))
            replies = [self._reply(job, chances) for job in jobs]
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].result.set_exception(error)
                return
            # One by one, so that a call fails only for its own fault.
            for job in jobs:
                self._run([job])
        else:
            for job, reply in zip(jobs, replies, strict=True):
                job.result.set_result(reply)

    def _chances_of(self, inputs: list[Tokens]) -> list[list[float]]:
        try:
            chances = torch.stack(in_batches(inputs, self._chances, self._lanes))
        except (RuntimeError, IndexError, FloatingPointError) as error:
            raise CallFailed(f"the verifier failed: {str(error).splitlines()[0]}") from error
        return chances.tolist()

    def _reply(self, job: _Job, chances: Iterator[list[float]]) -> Result[list[Chances]]:
        verdicts = []
        for windows in job.pairs:
            best = max(islice(chances, len(windows)), key=itemgetter(self._entailment))
            against = None if self._contradiction is None else round(best[self._contradiction], 6)
            verdicts.append(Chances(round(best[self._entailment], 6), against))
        return Result(verdicts, job.tokens)

    def _windows(self, premise: str, hypothesis: str) -> list[Tokens]:
        """A premise that is too long is read in overlapping windows, and never cut."""
        # A "[SEP]" in a passage is text.
        as_text = {"split_special_tokens": True}
        own = len(self._tokenizer(hypothesis, **as_text)["input_ids"])
        if own > self._longest - 2 * _SHARED_BY_WINDOWS:
            raise CallFailed("a sentence of the answer is too long for the verifier")
        encoded = self._tokenizer(
            premise,
            hypothesis,
            truncation="only_first",
            max_length=self._longest,
            stride=_SHARED_BY_WINDOWS,
            return_overflowing_tokens=True,
            **as_text,
        )
        names = [name for name in self._tokenizer.model_input_names if name in encoded]
        columns = zip(*(encoded[name] for name in names), strict=True)
        return [dict(zip(names, window, strict=True)) for window in columns]

    @torch.inference_mode()
    def _chances(self, batch: list[Tokens]) -> list[Tensor]:
        return list(finite(self._classify(batch)).float().cpu().softmax(-1))


def _places(labels: dict[int, str], folder: Path) -> tuple[int, int | None]:
    if len(labels) < 2:
        raise ModelError(
            f"the model in {folder} has one output, so it gives no probability of entailment; "
            "name an entailment model, or wrap this one in a Scorer"
        )
    named = {name.lower(): place for place, name in labels.items()}
    for name in ("entailment", "entailed", "supported", "supports", "consistent"):
        if name in named:
            return named[name], named.get("contradiction", named.get("refutes"))
    raise ModelError(
        f"the model in {folder} has the labels {', '.join(labels.values())}, and none is "
        "'entailment'; name an entailment model, or correct id2label in its config.json"
    )
