"""How the kernels are compiled, and how many threads they take."""

from typing import Any

import numba
import torch

# Reordering a sum lets it use vector instructions; NaN and infinity still come through.
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
kernel, helper = numba.njit(parallel=True, **_OPTIONS), numba.njit(**_OPTIONS)


def follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # Numba's start resets the OpenMP pool that it shares with torch
        torch.set_num_threads(threads)
