"""Trusting what a ranker has learned only as far as validation shows it to beat the best baseline."""

from collections.abc import Collection, Mapping
from dataclasses import fields

import numpy as np
from scipy.special import ndtr

from crossnet.evaluation.evaluator import Evaluator
from crossnet.evaluation.metrics import standard_score
from crossnet.models.hedge import Hedge
from crossnet.models.model import LinkModel
from crossnet.models.ranker import Ranker
from crossnet.scoring.baselines import baselines_of
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.reranker import EMBEDDING
from crossnet.scoring.scorer import Scorer

LINKS = 1000  # of each graph
# Standard errors of lead that earn a trust of .84. Early stopping has flattered the ranker on these links,
# and of two scorers that are about as good, the mean is better than either.
SPREAD = 3
SURE = 0.97  # from this trust on, a ranker without times is left as it is
type Hedges = dict[tuple[str, ...], Hedge | None]  # by the graphs that share the ranker


def choose_hedges(model: LinkModel, names: Collection[str], evaluators: Mapping[str, Evaluator]) -> Hedges:
    """Graphs that share a ranker are judged together, as a sparse one has few validation links."""
    found: Hedges = {}
    for peers, ranker in model.rankers.items():
        judges = {name: evaluators[name] for name in peers if name in evaluators and name in names}
        judges = {name: each for name, each in judges.items() if each.steady} or judges
        hedge = _hedge(model, ranker, judges) if judges else Hedge() if ranker.timed else None
        found[peers] = hedge if hedge and (ranker.timed or hedge.trust < SURE) else None
    return found


def _hedge(model: LinkModel, ranker: Ranker, judges: Mapping[str, Evaluator]) -> Hedge:
    def reciprocal_ranks(scorers: Mapping[str, Scorer]) -> np.ndarray:
        ranks = [each.headline_ranks(scorers[name], LINKS) for name, each in judges.items()]
        return np.concatenate([np.nanmean(1 / each, axis=0) for each in ranks])

    ours, rivals = model.export(judges), {}
    for name, each in judges.items():
        rivals[name] = baselines_of(each.split, name)
        rivals[name] = {
            label: rivals[name][label] for label in ranker.baselines(name) if label in rivals[name]
        }
        if isinstance(ours[name], DotScorer) and ranker.of_embedding:
            rivals[name][EMBEDDING] = DotScorer(
                **{it.name: getattr(ours[name], it.name) for it in fields(DotScorer)}
            )
    found = {
        label: reciprocal_ranks({name: each[label] for name, each in rivals.items()})
        for label in sorted(set.intersection(*map(set, rivals.values())))
    }
    if not found:
        return Hedge(trust=1.0)
    best = max(found, key=lambda label: found[label].mean())
    return Hedge(best, float(ndtr(standard_score(reciprocal_ranks(ours), found[best]) / SPREAD)))
