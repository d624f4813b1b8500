"""The ranker and the reader, which rate how well a text answers a question."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from demur.core.typed_calls import Rank, Read, Result, Span
from demur.models.base import CallFailed
from demur.models.local.encoder import Encoder
from demur.models.local.finite import finite

_LONGEST_PAIR = 512
_LONGEST_SPAN = 40
_SPANS = 12


class _PairEngine(ABC):
    kind: str

    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        self._encoder = Encoder(self.kind, folder, device, dtype)
        self._worker = ThreadPoolExecutor(1, "demur-relevance")

    def submit(self, call: Rank | Read) -> Future[Result[Any]]:
        pairs = call.pairs if isinstance(call, Rank) else [(call.question, call.text)]
        return self._worker.submit(self._result, pairs)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._encoder.close()

    def _result(self, pairs: Sequence[tuple[str, str]]) -> Result[Any]:
        try:
            inputs = [self._encoder.encode(*pair, longest=_LONGEST_PAIR) for pair in pairs]
            value = self._read(inputs)
        except (RuntimeError, IndexError, ValueError, FloatingPointError) as error:
            cause = str(error).splitlines()[0]
            raise CallFailed(f"the ranker or reader failed: {cause}") from error
        return Result(value, sum(len(one["input_ids"]) for one in inputs))

    @abstractmethod
    def _read(self, inputs: list[Any]) -> list[Any]: ...


class RankingEngine(_PairEngine):
    kind = "AutoModelForSequenceClassification"

    def _read(self, inputs: list[Any]) -> list[float]:
        odds = self._encoder.run(inputs, lambda output, _: finite(output.logits)[:, 0].tolist())
        return [round(one, 3) for one in odds]


class ReadingEngine(_PairEngine):
    kind = "AutoModelForQuestionAnswering"

    def _read(self, inputs: list[Any]) -> list[Span]:
        def logits(output: Any, _: Any) -> list[torch.Tensor]:
            both = torch.stack([output.start_logits, output.end_logits], 1)
            return list(finite(both).float().cpu())

        return _spans(inputs[0], self._encoder.run(inputs, logits)[0])


def _spans(encoded: Any, logits: torch.Tensor) -> list[Span]:
    places = [at for at, part in enumerate(encoded.sequence_ids()) if part == 1]
    starts, ends = logits[:, places]
    # The first token stands for no answer.
    odds = starts[:, None] + ends - logits[:, 0].sum()
    possible = torch.ones_like(odds).triu().tril(_LONGEST_SPAN).nonzero()
    best, chosen = odds[possible[:, 0], possible[:, 1]].topk(min(_SPANS, len(possible)))
    characters = encoded.token_to_chars
    return [
        Span(round(value, 3), characters(places[first]).start, characters(places[last]).end)
        for value, (first, last) in zip(best.tolist(), possible[chosen].tolist(), strict=True)
    ]
