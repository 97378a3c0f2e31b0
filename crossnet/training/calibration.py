"""A trained scorer's last few weights: those of a knowledge graph's rules, and a scale for ratings."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from crossnet.data.links import Links
from crossnet.data.matrices import completions, known_answers
from crossnet.data.node_types import candidates_by_type
from crossnet.data.split import GraphSplit
from crossnet.errors import CrossnetError
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.ops.ranking import best_of_rows
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.scorer import Scorer, filled
from crossnet.scoring.triples import HEAD, TAIL, TripleScorer

QUESTIONS = 1500
NEGATIVES = 100
PULL = 0.3  # towards the default weights, which a handful of triples should not overturn


def as_ratings(scorer: Scorer, split: GraphSplit) -> Scorer:
    """For ratings, the straight line from logits that fits the training rows best. Others are unchanged."""
    if split.graph.links.feedback != "ratings":
        return scorer
    if type(scorer) is not DotScorer:
        raise CrossnetError("among the networks, only decoder=dot predicts ratings")
    products = scorer.scores(split.train.pairs) - float(scorer.offset)
    line = np.column_stack([np.nan_to_num(products), np.ones(len(products))])
    slope, offset = np.linalg.lstsq(line, np.asarray(split.train.label), rcond=None)[0].tolist()
    form = (
        torch.eye(scorer.vectors.shape[1]).to(scorer.vectors)
        if scorer.direction is None
        else scorer.direction
    )
    return replace(scorer, direction=slope * form, offset=scorer.offset.new_tensor(offset))


def calibrated(scorer: TripleScorer, evaluator: PairEvaluator) -> TripleScorer:
    """The scorer with the weights under which validation answers stand out most among their best negatives.

    Training triples cannot do this: the embedding has learned them by heart, and would get all the weight.
    """
    assert scorer.weights is not None
    # Entities without a training triple take no part, or the weights would learn that they must be answers.
    # Where they are ranked with the others, those that were trained through an anchor do.
    usable = evaluator.seen if evaluator.sets_unseen_apart else scorer.has_evidence(TAIL)
    among = np.flatnonzero(usable[evaluator.links.pairs].all(axis=1))
    if not (asked := evaluator.links[np.random.default_rng(1).permutation(among)[:QUESTIONS]]):
        return scorer
    names, start = list(scorer.weights), np.array(list(scorer.weights.values()))
    # The embedding keeps some weight, since it alone orders the many candidates that no rule mentions.
    bounds = [(0.05 if name == "embedding" else None, None) for name in names]
    fitted = [
        _fit(*_contest(scorer, evaluator, usable, asked, end, names), start[:, end], bounds)
        for end in (HEAD, TAIL)
    ]
    return replace(scorer, weights=dict(zip(names, np.column_stack(fitted).tolist(), strict=True)))


def _contest(
    scorer: TripleScorer,
    evaluator: PairEvaluator,
    usable: np.ndarray,
    links: Links,
    end: int,
    names: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """(q, 1 + k, features) for each answer and its best negatives, and (q, 1 + k) which of those are real."""
    graph, asked, count = evaluator.graph, links.tuples, min(NEGATIVES, int(usable.sum()))
    # Pairs that the split never holds out are no negatives, or no fact would seem to have an inverse.
    known = known_answers(graph, Links.union([evaluator.known, links]), asked, end)
    known += completions(asked[:, :2], end, evaluator.never_held_out.pairs, graph.size)
    scores, answers = np.full((len(asked), 1 + count), -np.inf), asked[:, [end]].repeat(1 + count, axis=1)
    scores[:, 0] = scorer.scores(asked, end)
    for rows, allowed in candidates_by_type(graph, evaluator.own.known("valid"), asked, end):
        among = np.flatnonzero(allowed & usable)
        ranking = scorer.ranking(end, among)
        best, places = best_of_rows(lambda some: ranking(asked[rows[some]]), count, known[rows][:, among])  # noqa: B023
        scores[rows, 1 : 1 + best.shape[1]], answers[rows, 1 : 1 + best.shape[1]] = best, among[places]
    columns = scorer.features(filled(asked.repeat(1 + count, axis=0), end, answers.ravel()), end)
    features = np.column_stack([columns[name] for name in names]).reshape(*answers.shape, -1)
    # An answer far below its negatives is lost under any weights, and would only flatten them.
    in_reach = scores[:, 0] >= scores[:, -1]
    return features[in_reach], np.isfinite(scores)[in_reach]


def _fit(features: np.ndarray, real: np.ndarray, start: np.ndarray, bounds: list) -> np.ndarray:
    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.where(real, features @ weights, -np.inf), axis=1)
        change = weights - start
        expected = np.tensordot(np.exp(logs), features, axes=2)
        return PULL * change @ change / 2 - logs[:, 0].sum(), PULL * change + expected - features[:, 0].sum(0)

    return minimize(loss_and_gradient, start, jac=True, bounds=bounds).x if len(features) else start
