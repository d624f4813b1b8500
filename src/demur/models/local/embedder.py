"""A sentence-embedding model. Its weights load at the first text."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from demur.errors import ModelError
from demur.models.local.finite import finite
from demur.models.local.weights import device_and_dtype, locate

if TYPE_CHECKING:
    from demur.models.local.encoder import Encoder

_LONGEST = 256


class Embedder:
    def __init__(self, name: str) -> None:
        self._folder, revision = locate(name)
        # Vectors compare only if they have the same key.
        self.key = f"{name}@{revision}"

    @cached_property
    def _encoder(self) -> "Encoder":
        # A network this narrow is quicker in float32 than in int8.
        device, dtype = device_and_dtype("float32")
        from demur.models.local.encoder import Encoder

        return Encoder(self._folder, device, dtype)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text."""
        inputs = [self._encoder.encode(text, longest=_LONGEST) for text in texts]
        try:
            return np.array(self._encoder.run(inputs, _mean_states))
        except FloatingPointError as error:
            raise ModelError(f"the embedding model in {self._folder} failed: {error}") from error

    def close(self) -> None:
        vars(self).pop("_encoder", None)


def _mean_states(output: Any, mask: Any) -> list[NDArray[np.float32]]:
    sums = (output.last_hidden_state * mask[..., None]).sum(1)
    return list(finite(sums / finite(sums.norm(dim=1, keepdim=True))).cpu().numpy())
