"""Several processes under torchrun, of which the first writes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from crossnet.errors import CrossnetError

LAUNCH = "torchrun --nproc-per-node 2 -m crossnet trainer.strategy=ddp …"


@dataclass(frozen=True)
class Ranks:
    """This process's place among all of them, and among those on its machine."""

    rank: int = 0
    count: int = 1
    local_rank: int = 0
    local_count: int = 1

    @staticmethod
    def of(strategy: str) -> Ranks:
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        launched = all(name in os.environ for name in names)
        if strategy == "ddp" and not launched:
            raise CrossnetError(f"trainer.strategy=ddp needs its processes started for it, as in: {LAUNCH}")
        ranks = Ranks(*(int(os.environ[name]) for name in names)) if launched else Ranks()
        if strategy != "ddp" and ranks.count > 1:
            raise CrossnetError(f"torchrun started {ranks.count} processes; add trainer.strategy=ddp")
        return ranks

    def agreed[T](self, value: T) -> T:
        """The first process's value, so that all decide alike."""
        values = [value]
        if self.count > 1 and distributed.is_initialized():
            distributed.broadcast_object_list(values)
        return values[0]

    def average(self, weights: Iterable[Tensor]) -> None:
        """Average these weights' gradients. DDP cannot, where they are sparse: only touched rows travel."""
        for weight in weights if self.count > 1 else ():
            if (grad := weight.grad) is None:
                continue
            if not grad.is_sparse:
                distributed.all_reduce(grad.div_(self.count))
                continue
            rows, values = grad._indices()[0], grad._values() / self.count
            most = torch.tensor(len(rows), device=rows.device)
            distributed.all_reduce(most, distributed.ReduceOp.MAX)
            rows, values = (self._gathered(each, int(most)) for each in (rows, values))
            weight.grad = torch.sparse_coo_tensor(rows[None], values, weight.shape, check_invariants=False)

    def _gathered(self, part: Tensor, length: int) -> Tensor:
        """Every process's `part`, each padded to `length` rows with zeros, which change nothing."""
        padded = torch.cat([part, part.new_zeros(length - len(part), *part.shape[1:])])
        parts = [torch.empty_like(padded) for _ in range(self.count)]
        distributed.all_gather(parts, padded)
        return torch.cat(parts)
