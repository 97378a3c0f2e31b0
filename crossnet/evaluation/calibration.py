"""Checking probabilities: the links that were expected in the test period, against those that came."""

import numpy as np

from crossnet.data.links import Links
from crossnet.evaluation.evaluator import Evaluator, Metrics
from crossnet.evaluation.metrics import CALIBRATION, PROBABILITIES
from crossnet.features.pair_sampler import PairSampler
from crossnet.features.training_pairs import non_links_among
from crossnet.scoring.reranker import Reranker
from crossnet.scoring.scorer import Scorer

LEAST_DRAWN, MOST_DRAWN = 4000, 20_000  # in links, for each of which about eight other pairs are drawn


def calibration(evaluator: Evaluator, scorer: Scorer) -> Metrics:
    """For each range of probability, over all pairs of nodes that have training links and are not linked yet.

    Each link counts once. The other pairs are too many, so a sample stands for them.
    """
    horizon, graph, held = evaluator.split.horizon, evaluator.graph, evaluator.held_out.links
    if not (isinstance(scorer, Reranker) and scorer.horizon and horizon and horizon.tested):
        return {}
    seen = graph.linked(evaluator.train)
    links = held[seen[held.pairs].all(axis=1)]
    count = min(MOST_DRAWN, max(LEAST_DRAWN, len(links)), len(evaluator.train))
    sampler = PairSampler(scorer.structure, np.flatnonzero(seen), count)
    drawn = sampler.draw(np.random.default_rng(0))
    drawn = non_links_among(drawn, Links.union([evaluator.train, held]), graph.directed)
    weights = np.append(np.ones(len(links)), 1 / sampler.density(drawn))
    log_misses = -np.logaddexp(0, scorer.quick_scores(np.concatenate([links.tuples, drawn])).astype(float))
    ranges = np.digitize(-np.expm1(log_misses), PROBABILITIES) - 1
    # The test period may be shorter than the horizon or, in a file of the user's, longer.
    predicted = np.bincount(ranges, weights * -np.expm1(horizon.tested * log_misses), len(PROBABILITIES))
    observed = np.bincount(ranges[: len(links)], minlength=len(PROBABILITIES))
    return {
        f"{CALIBRATION}{PROBABILITIES[place]:g}_{what}": float(counts[place])
        for place in np.unique(ranges)
        for what, counts in (("predicted", predicted), ("observed", observed))
    }
