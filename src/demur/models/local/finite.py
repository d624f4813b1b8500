"""A network's numbers are used only if all are finite: the largest of several NaNs is the first."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def finite(numbers: "Tensor") -> "Tensor":
    if not numbers.isfinite().all():
        raise FloatingPointError(
            "its numbers are NaN or infinite, so its weights are damaged or need float32"
        )
    return numbers
