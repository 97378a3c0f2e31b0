"""Numerical primitives: the only code that knows devices or kernels."""

from types import ModuleType

import numpy as np
from torch import Tensor


def cpu_kernels() -> ModuleType:
    """The Numba kernels, on as many threads as torch uses. Imported late: `predict` needs none."""
    from crossnet.ops import cpu

    cpu.follow_torch_threads()
    return cpu


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    """As the kernels take them. A contiguous tensor is not copied, so a kernel can write to it."""
    return [each.detach().contiguous().numpy() for each in tensors]
