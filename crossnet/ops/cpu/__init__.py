"""Numba kernels for the primitives that torch runs slowly on a CPU. `ops.cpu_kernels()` hands them out.

Each gives the same bits for any number of threads. They skip bounds checks, so indices must be valid.
"""

from crossnet.ops.cpu.compiler import follow_torch_threads
from crossnet.ops.cpu.layer import PARTS, convolve, convolve_backward
from crossnet.ops.cpu.pairs import add_rows, mean_softplus, pair_dot, pair_gradients
from crossnet.ops.cpu.paths import count_paths
from crossnet.ops.cpu.ranking import count_ahead, top_of_product
from crossnet.ops.cpu.sampling import free_pairs

__all__ = [
    "PARTS",
    "add_rows",
    "convolve",
    "convolve_backward",
    "count_ahead",
    "count_paths",
    "follow_torch_threads",
    "free_pairs",
    "mean_softplus",
    "pair_dot",
    "pair_gradients",
    "top_of_product",
]
