"""How the kernels are compiled, and how many threads they take."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import torch


def _compiled(function: Callable[..., Any], parallel: bool) -> Any:
    # Reordering a sum lets it use vector instructions; NaN and infinity still come through.
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    compiled = numba.njit(function, parallel=parallel, **options)
    with suppress(RuntimeError):  # where nothing can be written, each process compiles for itself
        compiled.enable_caching()
    return compiled


kernel, helper = partial(_compiled, parallel=True), partial(_compiled, parallel=False)


def follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # Numba's start resets the OpenMP pool that it shares with torch
        torch.set_num_threads(threads)
