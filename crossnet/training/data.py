"""The multi-graph DataModule."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from crossnet.evaluation.evaluator import Evaluator
from crossnet.models.tensors import Batch
from crossnet.training.batches import Drawer


class MultiGraphData(LightningDataModule):
    """Training batches of all graphs at once; and, for validation, one graph's held-out links at a time.

    A step's randomness, dropout included, depends on `seed` and its number alone. So a resumed run needs no
    saved generator.
    """

    def __init__(self, draw: Drawer, evaluators: Mapping[str, Evaluator], seed: Sequence[int]) -> None:
        super().__init__()
        self.draw, self.evaluators, self.seed = draw, evaluators, seed
        self.step_began = 0.0

    def train_dataloader(self) -> Iterable[Batch]:
        return _Epoch(self._next_batch, self.draw.batching.steps_per_epoch)

    def val_dataloader(self) -> Iterable[Evaluator]:
        return self.evaluators.values()

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """It was drawn there."""
        return batch

    def _next_batch(self) -> Batch:
        assert self.trainer is not None
        self.step_began, step, rank = time.perf_counter(), self.trainer.global_step, self.trainer.global_rank
        seed = int(np.random.SeedSequence([*self.seed, step, rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.trainer.strategy.root_device.type == "cuda":
            torch.cuda.manual_seed(seed)
        return self.draw(step * self.trainer.world_size + rank)


@dataclass(eq=False)
class _Epoch:
    """With a length, Lightning does not draw ahead."""

    next_batch: Callable[[], Batch]
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        return (self.next_batch() for _ in range(self.steps))
