"""Mixing a trained ranker with a baseline, and bending the mixture so that it is log odds again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.features.rules import BASELINE
from crossnet.models.odds import Outcomes
from crossnet.models.ranker import NEAR, Ranker
from crossnet.scoring.reranker import EMBEDDING, EMBEDDING_INPUTS, Calibration

FURTHEST = 1.5  # horizons over which a drift is carried forward


@dataclass(frozen=True)
class Hedge:
    """A score is a share `trust` of the ranker's, and the rest a baseline's or the EMBEDDING's."""

    baseline: str = NEAR
    trust: float = 0.5

    def calibrations(self, ranker: Ranker, logits: Mapping[str, Tensor]) -> dict[str, Calibration]:
        """For each of the ranker's graphs, from the embedding's `logits` for its `sample` of examples."""
        samples = {name: each.sample for name, each in ranker.data.items()}
        feature = BASELINE + self.baseline
        if self.baseline == EMBEDDING:  # which has learned the other examples by heart
            logits = {name: logits[name][each.unseen] for name, each in samples.items()}
            samples, feature = (
                {name: each[each.unseen] for name, each in samples.items()},
                EMBEDDING_INPUTS[0],
            )
        theirs = {name: ranker.feature(feature, each, logits[name]) for name, each in samples.items()}
        if not len(baseline := torch.cat(list(theirs.values()))):
            return {}
        ours = torch.cat([ranker.scores(each, logits[name]) for name, each in samples.items()])
        outcomes = Outcomes.of(list(samples.values()), ranker.first.windows)
        spread = baseline.std(correction=0) + 0.1
        slope, _ = outcomes.causes((baseline - baseline.mean())[:, None] / spread)
        share = (1 - self.trust) * float(slope / spread)
        knots, slopes, levels = outcomes.curves(self.trust * ours + share * baseline)
        latest = {name: each.latest for name, each in ranker.data.items()}
        found = {
            name: Calibration(self.trust, feature, share, knots, slopes[window], float(levels[window]))
            for name, window in latest.items()
        }
        if not ranker.timed:
            return found

        replayed = []  # what the latest window's calibration says of each window, without the embedding
        for name, each in samples.items():
            as_latest = replace(
                each, window=torch.full_like(each.window, latest[name]), unseen=each.unseen & False
            )
            replayed.append(found[name](ranker.scores(as_latest, logits[name]), theirs[name]))
        ages = ranker.first.ages
        drift = outcomes.drift(torch.cat(replayed), ages)
        return {
            name: replace(each, level=each.level + drift * min(FURTHEST, ages[latest[name]]))
            for name, each in found.items()
        }
