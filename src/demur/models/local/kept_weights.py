"""A model's 8-bit weights on disk, since converting them takes longer than all else in a start.

They are derived, and no stored format: a file that is missing, stale or damaged is made again.
"""

import logging
import os
import shutil
import zlib
from importlib.metadata import version
from pathlib import Path

import torch
from huggingface_hub import constants
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from demur.models.local.linears import Weights, linears_of, rounded, side_by_side
from demur.models.local.products import Rounded
from demur.stored import digest, replacing

log = logging.getLogger(__name__)

# Raise it when `rounded` gives other numbers.
_VERSION = 1
# A smaller model converts in a moment.
_LEAST_BYTES = 100_000_000


class KeptWeights:
    def __init__(self, model: Path) -> None:
        files = {file.name: file.stat() for file in model.glob("*.safetensors")}
        stamps = {name: [one.st_size, one.st_mtime_ns] for name, one in files.items()}
        # transformers decides which stored weights a layer's name stands for.
        edition = digest([_VERSION, version("transformers"), stamps])[:16]
        own = digest(str(model.resolve()))[:16]
        self._folder = Path(constants.HF_ASSETS_CACHE, "demur", own, edition)
        self._keeps = sum(one.st_size for one in files.values()) >= _LEAST_BYTES

    @property
    def is_wanted(self) -> bool:
        """Whether the model is worth keeping, and nothing of it is kept yet."""
        return self._keeps and not os.path.isdir(self._folder)  # noqa: PTH112 - Path's may raise

    def fill(self, network: nn.Module) -> None:
        log.info("converting the model to 8 bits, once, into %s", self._folder)

        def keep(layer: Weights) -> None:
            if self._keeps:
                self.rounded(layer)

        side_by_side(keep, linears_of(network))

    def rounded(self, layer: Weights) -> Rounded:
        file = self._folder / f"{digest(layer.name)[:16]}.safetensors"
        if found := _read(file):
            return found
        weights = rounded(layer)
        if self._keeps:
            self._write(file, weights)
        return weights

    def _write(self, file: Path, weights: Rounded) -> None:
        try:
            if not self._folder.is_dir():
                for stale in set(self._folder.parent.glob("*")) - {self._folder}:
                    shutil.rmtree(stale, ignore_errors=True)
            with replacing(file, private=False) as draft:
                save_file({**weights._asdict(), "checksum": _checksum(weights)}, draft)
        except (OSError, SafetensorError) as error:
            if self._keeps:
                self._keeps = False
                log.warning(
                    "cannot keep the model's 8-bit weights in %s (%s), so each start converts "
                    "them again; set HF_ASSETS_CACHE to a folder with room",
                    *(self._folder, getattr(error, "strerror", error)),
                )


def _read(file: Path) -> Rounded | None:
    try:
        stored = load_file(file)
        weights = Rounded(stored["steps"], stored["scales"])
        return weights if _checksum(weights).equal(stored["checksum"]) else None
    except (OSError, SafetensorError, KeyError):
        return None


def _checksum(weights: Rounded) -> Tensor:
    return torch.tensor([zlib.crc32(part.numpy().data) for part in weights])
