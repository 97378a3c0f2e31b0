"""How much memory is free. Readers ask too, so torch is not imported."""

from pathlib import Path

import psutil

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """The least that the machine, the container and `ulimit -v` leave, in bytes."""
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(limit) - process.memory_info().rss)
    return max(0, min(limits))
