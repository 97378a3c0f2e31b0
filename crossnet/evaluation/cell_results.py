"""All the metrics of a run on bipartite data, under flat keys."""

from collections.abc import Mapping, Sequence
from statistics import mean, stdev

import numpy as np
import torch

from crossnet.data.partite.split import Fold
from crossnet.data.partite.study import LINKS, Cells, Partite
from crossnet.evaluation.cells import CellExam
from crossnet.evaluation.exam import EvaluationSettings, prefixed
from crossnet.product.field import Factors
from crossnet.product.scorer import CellScorer


def validated(folds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """`valid/<metric>`: means over the folds."""
    return {f"valid/{name}": mean(values) for name, values in _by_key(folds).items()}


def tested(data: Partite, fold: Fold, scorer: CellScorer, settings: EvaluationSettings) -> dict[str, float]:
    """`test/<metric>`, and the same under `baselines/popularity/`."""
    device = scorer.evidence[0].device
    exam = CellExam(data, fold, settings.ranked_cells, device, settings.protocol)
    metrics = prefixed("test/", exam.metrics(scorer.field, breakdown=True))
    if settings.baselines:
        metrics |= prefixed(
            "baselines/popularity/test/", exam.metrics(_popularity(fold.train.links(), device))
        )
    return metrics


def flat_metrics(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """`<part>/links/<metric>` and `<part>/overall/<metric>`: means over the rounds, and `<metric>_sd`."""
    flat: dict[str, float] = {}
    for key, values in _by_key(rounds).items():
        part, name = key.rsplit("/", 1)
        spread = {f"{name}_sd": stdev(values)} if values[1:] and not name.endswith("links") else {}
        for graph in (LINKS, "overall"):
            flat |= prefixed(f"{part}/{graph}/", {name: mean(values), **spread})
    return flat


def _by_key(results: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    keys = dict.fromkeys(key for metrics in results for key in metrics)
    return {key: [metrics[key] for metrics in results if key in metrics] for key in keys}


def _popularity(train: Cells, device: torch.device) -> Factors:
    """Each vertex of the last side by its number of links or, with labels, by their mean."""
    last, size = train.index[:, -1], train.shape[-1]
    scores = np.bincount(last, minlength=size).astype(float)
    if train.labels != "positives":
        scores = (np.bincount(last, train.value, size) + train.threshold) / (scores + 1)
    ones = [torch.ones(count, 1, device=device) for count in train.shape[:-1]]
    return Factors([*ones, torch.tensor(scores[:, None], dtype=torch.float32, device=device)])
