"""An entailment model: pairs of texts in, probabilities out."""

from itertools import islice
from operator import itemgetter
from pathlib import Path

from demur.core.typed_calls import Chances, Result, Verify
from demur.errors import ModelError
from demur.models.base import CallFailed
from demur.models.local.encoder import Tokens, in_batches, tokens_in
from demur.models.local.finite import finite
from demur.models.local.weights import load_classifier

_LONGEST_PAIR = 512
_SHARED_BY_WINDOWS = 64


class Entailment:
    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        self._classify, self._tokenizer, labels = load_classifier(folder, device, dtype)
        self._entailment, self._contradiction = _places(labels, folder)
        self._device = device
        self._longest = min(self._tokenizer.model_max_length, _LONGEST_PAIR)

    def __call__(self, call: Verify) -> Result[list[Chances]]:
        pairs = [self._windows(*pair) for pair in call.pairs]
        inputs = [window for windows in pairs for window in windows]
        chances = iter(in_batches(inputs, self._chances, self._device))
        verdicts = []
        for windows in pairs:
            best = max(islice(chances, len(windows)), key=itemgetter(self._entailment))
            against = None if self._contradiction is None else round(best[self._contradiction], 6)
            verdicts.append(Chances(round(best[self._entailment], 6), against))
        return Result(verdicts, tokens_in(inputs))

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

    def _chances(self, batch: list[Tokens]) -> list[list[float]]:
        return finite(self._classify(batch)).float().cpu().softmax(-1).tolist()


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
