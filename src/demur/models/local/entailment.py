"""An entailment model behind the engine's interface: pairs of texts in, probabilities out."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

from demur.core.calls import Reply, Request
from demur.errors import ModelError
from demur.models.base import CallFailed
from demur.models.local.encoder import Tokens, in_batches, lanes_for
from demur.models.local.weights import load_classifier

_LONGEST_PAIR = 512
_SHARED_BY_WINDOWS = 64


class EntailmentEngine:
    """A request's prompt is a JSON list of [premise, hypothesis]. The reply gives, for each, the
    probabilities of [entailment, contradiction]; the second is null if the model has none."""

    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        self._classify, self._tokenizer, labels = load_classifier(folder, device, dtype)
        self._entailment, self._contradiction = _places(labels, folder)
        self._longest = min(self._tokenizer.model_max_length, _LONGEST_PAIR)
        self._worker = ThreadPoolExecutor(1, "demur-verifier")
        self._lanes = lanes_for(device)

    def submit(self, request: Request) -> Future[Reply]:
        return self._worker.submit(self._reply, request.prompt)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._lanes.close()

    def _reply(self, prompt: str) -> Reply:
        try:
            pairs = [(premise, hypothesis) for premise, hypothesis in json.loads(prompt)]
        except ValueError:
            raise CallFailed("this is an entailment model, which can only check answers") from None
        windows = [self._windows(*pair) for pair in pairs]
        inputs = [window for some in windows for window in some]
        try:
            chances = torch.stack(in_batches(inputs, self._chances, self._lanes))
        except (RuntimeError, IndexError) as error:
            raise CallFailed(f"the verifier failed: {str(error).splitlines()[0]}") from error
        if not chances.isfinite().all():
            raise CallFailed("the verifier's numbers overflowed; try the number type float32")
        verdicts = []
        for some in torch.split(chances, [len(some) for some in windows]):
            best = some[some[:, self._entailment].argmax()].tolist()
            against = None if self._contradiction is None else round(best[self._contradiction], 6)
            verdicts.append([round(best[self._entailment], 6), against])
        tokens = sum(len(one["input_ids"]) for one in inputs)
        return Reply(json.dumps(verdicts), input_tokens=tokens, cost=0.0)

    def _windows(self, premise: str, hypothesis: str) -> list[Tokens]:
        """A premise that is too long is read in overlapping parts, and never cut."""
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
        return list(self._classify(batch).float().cpu().softmax(-1))


def _places(labels: dict[int, str], folder: Path) -> tuple[int, int | None]:
    named = {name.lower(): place for place, name in labels.items()}
    for name in ("entailment", "entailed", "supported", "supports", "consistent"):
        if name in named:
            return named[name], named.get("contradiction", named.get("refutes"))
    raise ModelError(
        f"the model in {folder} has the labels {', '.join(labels.values())}, and none is "
        "'entailment'; name an entailment model, or correct id2label in its config.json"
    )
