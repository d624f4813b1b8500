"""Linear layers that are fast on a CPU, where nearly all of a model's time goes."""

import math
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn

# Without VNNI instructions, sums have 16 bits, so one factor must use 7 bits to avoid overflow.
_INPUT_STEPS = 127
_WEIGHT_STEPS = 63
_LARGEST_BLOCK = 128
_WEIGHTS_AT_ONCE = 2**20


def has_int8() -> bool:
    engines = getattr(getattr(torch.backends, "quantized", None), "supported_engines", ())
    return "fbgemm" in engines and works(Int8Linear)


def works(replacement: Callable[[nn.Linear], nn.Module]) -> bool:
    """Both layers rest on operators that are private or deprecated, and a PyTorch may lack them."""
    # Types are spelled out, because a model that is loading changes the default for all threads.
    ones, linear = torch.ones(8, 8, dtype=torch.float32), nn.Linear(8, 8, False, device="meta")
    linear.weight = nn.Parameter(ones, False)
    try:
        with quietly():
            replacement(linear)(ones)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


class PackedLinear(nn.Module):
    """float32, with the weights laid out once for oneDNN: several times faster on small batches."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.float(), 64)
        self.offset = None if linear.bias is None else linear.bias.float()

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self.packed, self.offset, "none", [], ""
        )
        return outputs


class Int8Linear(nn.Module):
    """8-bit arithmetic that survives a language model's outliers.

    A few input channels are hundreds of times larger than the rest, and plain rounding would
    erase the rest. Rotating inputs and weights alike spreads them out and leaves the product
    unchanged. Each token is then scaled on its own, so that no call affects another.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.rotation = _hadamard(math.gcd(linear.in_features, _LARGEST_BLOCK))
        self.packed = torch.ops.quantized.linear_prepack(self._rounded(linear.weight), None)
        self.offset = None if linear.bias is None else linear.bias.float()

    def _rounded(self, weight: Tensor) -> Tensor:
        steps = torch.empty(weight.shape, dtype=torch.int8)
        scales = torch.empty(len(weight), dtype=torch.float64)
        # A few rows at a time stay in the processor's cache, which loads a model much faster.
        rows = max(_WEIGHTS_AT_ONCE // weight.shape[1], 1)
        for start in range(0, len(weight), rows):
            rotated = self._rotated(weight[start : start + rows].float())
            scale = _peaks(rotated) / _WEIGHT_STEPS
            steps[start : start + rows] = rotated.mul_(1 / scale).round_()
            scales[start : start + rows] = scale.squeeze(1)
        zeros = torch.zeros(len(weight), dtype=torch.long)
        return torch._make_per_channel_quantized_tensor(steps, scales, zeros, 0)

    def _rotated(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self.rotation)) @ self.rotation).view(rows.shape)

    def forward(self, inputs: Tensor) -> Tensor:
        rotated = self._rotated(inputs)
        peaks = _peaks(rotated)
        outputs: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rotated.div_(peaks), 1 / _INPUT_STEPS, 128, self.packed
        ).mul_(peaks)
        return outputs if self.offset is None else outputs.add_(self.offset)


def replace_linears(network: nn.Module, replacement: Callable[[nn.Linear], nn.Module]) -> None:
    def replace(name: str) -> None:
        network.set_submodule(name, replacement(cast(nn.Linear, network.get_submodule(name))))

    names = [name for name, module in network.named_modules() if type(module) is nn.Linear]
    # Packing one layer's weights uses one core. Each worker holds a few copies of them.
    with quietly(), ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        list(pool.map(replace, names))


@contextmanager
def quietly() -> Iterator[None]:
    """Without PyTorch's warning that 8-bit tensors are deprecated."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*quantized tensor creation.*")
        yield


def _peaks(rows: Tensor) -> Tensor:
    return rows.abs().amax(-1, keepdim=True).clamp_min_(1e-12)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1, dtype=torch.float32)
    return torch.kron(torch.tensor([[1, 1], [1, -1]]), _hadamard(size // 2)) / math.sqrt(2)
