"""How much memory is free. Readers ask too, so torch is not imported."""

from pathlib import Path

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """The least that the machine, the container and `ulimit -v` leave, in bytes."""
    import psutil  # which `crossnet --help` need not wait for

    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(limit) - process.memory_info().rss)
    return max(0, min(limits))


def keep_freed_memory() -> None:
    """Have glibc keep what a step frees, and not hand it back to the system, which is slow to return it.

    It keeps up to twice the largest block, of at most 32 MiB, that it has yet freed.
    """
    bytes(16 * 2**20)
