"""How much memory is free, and how large a chunk of work may therefore be."""

import torch

from crossnet.errors import CrossnetError
from crossnet.memory import free_memory

CPU = torch.device("cpu")
CELL_BYTES = 32  # a score, the temporaries made from it, and room to spare
GPU_CELLS = 2**27  # half a GB of scores


def free_bytes(device: torch.device) -> int:
    """What the card has free; or the least that the machine, the container and `ulimit -v` leave."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return free_memory()


def require(needed: float, device: torch.device, advice: str) -> None:
    if needed > (free := free_bytes(device)):
        raise CrossnetError(
            f"this job needs about {needed / 1e9:.1f} GB more on {device.type}, and "
            f"{free / 1e9:.1f} GB is free; {advice}, or to try anyway set batch.check_memory=false"
        )


def chunk_cells(device: torch.device, fastest_on_cpu: int) -> int:
    """The cells in a chunk of scores: as many as run fastest on `device`, or as its free memory holds."""
    fastest = fastest_on_cpu if device.type == "cpu" else GPU_CELLS
    # The host builds parts of a GPU's scores. A power of two stays the same as free memory wavers.
    room = min(free_bytes(each) for each in {device, CPU}) // CELL_BYTES
    return min(fastest, 2 ** (max(1, room).bit_length() - 1))
