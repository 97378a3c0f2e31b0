"""Scoring with a decoder that has no scorer of its own, such as NCN or a user's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from crossnet.data.core import Kept
from crossnet.data.links import Links
from crossnet.ops.propagate import Adjacency
from crossnet.ops.ranking import ScoreRows
from crossnet.scoring.scorer import VectorScorer

PAIRS_PER_CHUNK = 2**13


class PairModule(nn.Module):
    """The part of a decoder that a stored run builds again, as `PairModule(width, **settings)`."""

    def forward(self, vectors: Tensor, pairs: Tensor, adjacency: Adjacency) -> Tensor:
        """(n, d) node vectors and (2, m) pairs → (m,) logits. `adjacency` has the links that may be seen."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class DecoderScorer(VectorScorer):
    """Attributes: section, the decoder's in the config; state, its weights; links, those of training."""

    section: dict[str, Any]
    state: dict[str, Tensor]
    links: Links
    directed: bool

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        """Rounded from double precision. An undirected pair gets the mean of its two orders."""
        pairs = torch.tensor(links.T.copy(), device=self.vectors.device)
        orders = [pairs] if self.directed else [pairs, pairs.flip(0)]
        logits = torch.stack([self._logits(self.vectors.double(), each) for each in orders])
        return logits.mean(0).float().double().cpu().numpy()

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        def rows(queries: np.ndarray) -> Tensor:
            nodes = (torch.tensor(each, device=self.vectors.device) for each in (queries[:, 1 - end], among))
            pairs = torch.cartesian_prod(*nodes).T
            orders = (
                [pairs if end else pairs.flip(0)]
                if self.directed or self._symmetric
                else [pairs, pairs.flip(0)]
            )
            return (
                torch.stack([self._logits(self.vectors, each) for each in orders])
                .mean(0)
                .view(len(queries), -1)
            )

        return rows

    def spread(self, kept: Kept) -> Self:
        links = replace(self.links, pairs=np.flatnonzero(kept.nodes)[self.links.pairs])
        return replace(super().spread(kept), links=links)

    @torch.no_grad()
    def _logits(self, vectors: Tensor, pairs: Tensor) -> Tensor:
        module = self._module.to(vectors)
        return torch.cat([module(vectors, some, self._adjacency) for some in pairs.split(PAIRS_PER_CHUNK, 1)])

    @cached_property
    def _symmetric(self) -> bool:
        """Whether the decoder ignores a pair's order, as far as a sample shows. That halves a ranking."""
        pairs = torch.tensor(self.links.pairs[:100].T.copy(), device=self.vectors.device)
        forth, back = (self._logits(self.vectors, each) for each in (pairs, pairs.flip(0)))
        return torch.allclose(forth, back, atol=1e-5)

    @cached_property
    def _module(self) -> PairModule:
        from crossnet.config.binding import bind_target

        with torch.random.fork_rng(devices=[]):
            module = bind_target(self.section, "decoder", PairModule)(self.vectors.shape[1])
        module.load_state_dict(self.state)
        return module.eval()

    @cached_property
    def _adjacency(self) -> Adjacency:
        return Adjacency.normalised(self.links.pairs, self.links.weight, len(self.vectors)).to(
            self.vectors.device
        )
