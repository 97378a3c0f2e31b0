"""Carrying one graph's vectors into another's space, by their anchors."""

import numpy as np
import torch
from torch import Tensor

RIDGE = 1e-2


def ridge(sources: Tensor, targets: Tensor) -> Tensor:
    """(d, e) the linear map that best takes (a, d) `sources` to (a, e) `targets`, held towards zero."""
    gram = sources.T @ sources
    gram += torch.eye(len(gram)).to(gram) * (RIDGE * gram.diagonal().mean() + 1e-12)
    return torch.linalg.solve(gram, sources.T @ targets)


def translated(theirs: Tensor, ours: Tensor, anchors: np.ndarray, nodes: np.ndarray) -> Tensor:
    """(k, d) the vectors of their `nodes` in our space. Where the anchors say nothing, the spaces are one."""
    sources, targets = theirs[anchors[:, 0].copy()].double(), ours[anchors[:, 1].copy()].double()
    trained = sources.any(dim=1) & targets.any(dim=1)
    same = torch.eye(theirs.shape[1], ours.shape[1]).to(sources)
    return theirs[nodes.copy()] @ (same + ridge(sources[trained], (targets - sources @ same)[trained])).to(
        theirs
    )
