"""A kernel that draws free pairs."""

import numba
import numpy as np

from crossnet.ops.cpu.compiler import kernel

CHUNK = 2048
STRIDE = 8  # taken pairs compared at once; one at a time, the processor would mispredict at every draw


@kernel
def free_pairs(free_before: np.ndarray, count: int, columns: int, jitter: np.ndarray) -> np.ndarray:
    """(2, s) the pairs of `NonLinks.sample`, at the share `jitter` of the way through each stretch."""
    out, stretch = np.empty((2, len(jitter)), np.int64), count / max(len(jitter), 1)
    for chunk in numba.prange(-(-len(jitter) // CHUNK)):
        first = chunk * CHUNK
        taken = int(np.searchsorted(free_before, min(int(first * stretch), count - 1), "right"))
        for draw in range(first, min(first + CHUNK, len(jitter))):
            number, passed = min(int((draw + jitter[draw]) * stretch), count - 1), STRIDE
            while passed == STRIDE and taken + STRIDE <= len(free_before):
                passed = 0
                for k in range(STRIDE):
                    passed += free_before[np.uintp(taken + k)] <= number
                taken += passed
            while passed == STRIDE and taken < len(free_before) and free_before[taken] <= number:
                taken += 1
            out[0, draw], out[1, draw] = divmod(np.uint64(number + taken), np.uint64(columns))
    return out
