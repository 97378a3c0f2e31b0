"""Numerical primitives: the only code that knows devices or kernels."""

from types import ModuleType

import numpy as np
import torch
from torch import Tensor

OLD_TORCH = torch.__version__ < "2.4"  # the last one for Intel Macs is 2.2


def cpu_kernels() -> ModuleType:
    """The Numba kernels, on as many threads as torch uses. Imported late: `predict` needs none."""
    from crossnet.ops import cpu

    cpu.follow_torch_threads()
    return cpu


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    """As the kernels take them. A contiguous tensor is not copied, so a kernel can write to it."""
    return [each.detach().contiguous().numpy() for each in tensors]
