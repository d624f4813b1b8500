"""Finds a model's files, picks a device and a number type, and loads it."""

import os
from pathlib import Path
from typing import Any

from demur.errors import InputError, ModelError, setting
from demur.stored import digest

DTYPES = ("int8", "float32", "bfloat16", "float16")
# Weights in pickle files and the model's own Python are never fetched: both can run code.
_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_EXPORTS = ["onnx/*", "original/*", "runs/*", "consolidated*"]


def locate(name: str) -> tuple[Path, str]:
    """The folder that holds the model, downloaded if need be, and its revision."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
        if not (folder / "config.json").is_file():
            raise InputError(f"{name} has no config.json; name the folder of a transformers model")
        return folder, digest([_sample(file) for file in files])[:16]
    folder = _download(name)
    return folder, folder.name


def _sample(file: Path) -> list[object]:
    """Enough of a file to tell two models apart, without reading gigabytes."""
    size = file.stat().st_size
    with file.open("rb") as opened:
        pieces = []
        for offset in range(0, size, max(size // 256, 4096)):
            opened.seek(offset)
            pieces.append(opened.read(4096).hex())
    return [file.name, size, digest(pieces)]


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    files: dict[str, Any] = {"allow_patterns": _FILES, "ignore_patterns": _EXPORTS}
    # A model that is here stays as it is: policies and cached replies are bound to its revision.
    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, local_files_only=offline, **files))
        except Exception as error:  # the Hub's client raises many unrelated types
            if not offline:
                cause = str(error).strip().splitlines()[0]
                raise InputError(
                    f"cannot get the model {name} ({cause}); check its name and the "
                    "connection to huggingface.co, or name a folder"
                ) from error
        else:
            if any(folder.glob("*.safetensors")):
                return folder
    raise InputError(f"{name} has no safetensors weights, the only kind that demur loads")


def device_and_dtype(asked: str | None) -> tuple[str, str]:
    if asked is not None and asked not in DTYPES:
        raise InputError(f"{setting('dtype')} {asked} is unknown; choose from {', '.join(DTYPES)}")
    # Threads that spin while they wait slow everything when another program wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import torch

    from demur.models.local.linears import has_int8

    if asked == "int8":
        if not has_int8():
            raise InputError(
                f"{setting('dtype')} int8 needs an x86 processor with AVX2; use float32"
            )
        return "cpu", asked
    if torch.cuda.is_available():
        return "cuda", asked or ("bfloat16" if torch.cuda.is_bf16_supported() else "float16")
    if torch.backends.mps.is_available():
        return "mps", asked or "float16"
    return "cpu", asked or ("int8" if has_int8() else "float32")


def load(folder: Path, device: str, dtype: str) -> tuple[Any, Any]:
    """The network and its tokenizer."""
    import torch
    import transformers

    from demur.models.local import linears

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    onednn = device == "cpu" and dtype == "float32" and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    replacement = (
        linears.Int8Linear if dtype == "int8" else linears.PackedLinear if onednn else None
    )
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        network = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype="auto" if replacement else getattr(torch, dtype),
            trust_remote_code=False,
            use_safetensors=True,
        ).requires_grad_(False)
        if replacement:
            linears.replace_linears(network, replacement)
            network.float()
        return network.to(device).eval(), tokenizer
    except Exception as error:  # transformers raises many unrelated types
        cause = str(error).strip().splitlines()[0]
        if "custom code" in cause:
            cause = "it needs its own code, which demur never runs"
        raise ModelError(f"cannot load the model in {folder}: {cause}") from error
