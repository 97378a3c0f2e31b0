"""Weighing a knowledge graph's embedding against its rules, on validation triples.

Training triples cannot do this: the embedding has learned them by heart, and would get all the weight.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from crossnet.data.matrices import answers_to
from crossnet.evaluation.exam import without
from crossnet.evaluation.triples import TripleExam
from crossnet.models.triples.scorer import TripleScorer
from crossnet.ops.ranking import best_of_rows

QUESTIONS = 1500
RIVALS = 100
PULL = 0.3  # towards the default weights, which a handful of triples should not overturn


def calibrated(scorer: TripleScorer, exam: TripleExam) -> TripleScorer:
    """The scorer with the weights under which the right answers stand out most among their best rivals."""
    assert scorer.mix is not None
    # Entities without a training triple take no part, or the weights would learn that they must be answers.
    # Where they are ranked with the others, those that were trained through an anchor do.
    usable = exam.seen if exam.sets_unseen_apart else scorer.evidence.cpu().numpy()
    among = np.flatnonzero(usable[exam.links.pairs].all(axis=1))
    if not len(some := np.random.default_rng(1).permutation(among)[:QUESTIONS]):
        return scorer
    known, start = exam.questions(exam.known), scorer.mix.numpy()
    known = np.concatenate([known, questions := exam.questions(exam.links[some])])
    mix = [
        _fit(*_contest(scorer, exam, usable, asked, known), weights)
        for asked, weights in zip(np.split(questions, 2), start, strict=True)
    ]
    return replace(scorer, mix=torch.tensor(np.array(mix)))


def _contest(
    scorer: TripleScorer, exam: TripleExam, usable: np.ndarray, asked: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(q, 1 + k, terms) for each answer and its rivals, and (q, 1 + k) which of those are real."""
    queries = asked[:, :2]
    # Pairs that the split never holds out are no rivals, or no fact would seem to have an inverse.
    hidden = answers_to(queries, known, len(scorer.vectors)) + exam.never_held_out[queries[:, 0]]
    rows = without(lambda some: scorer.rows(queries[some]), np.flatnonzero(~usable))
    scores, rivals = best_of_rows(rows, min(RIVALS, int(usable.sum())), hidden)
    tails = np.column_stack([asked[:, 2], rivals])
    terms = scorer.terms(np.column_stack([queries.repeat(tails.shape[1], axis=0), tails.ravel()]))
    scores = np.column_stack([scorer.answers(asked), scores])
    # An answer far below its rivals is lost under any weights, and would only flatten them.
    in_reach = scores[:, 0] >= scores[:, -1]
    return terms.reshape(*tails.shape, -1)[in_reach], np.isfinite(scores)[in_reach]


def _fit(terms: np.ndarray, real: np.ndarray, start: np.ndarray) -> np.ndarray:
    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.where(real, terms @ weights, -np.inf), axis=1)
        shift = weights - start
        expected = np.tensordot(np.exp(logs), terms, axes=2)
        return PULL * shift @ shift / 2 - logs[:, 0].sum(), PULL * shift + expected - terms[:, 0].sum(0)

    # The embedding keeps some weight, since it alone orders the many candidates that no rule mentions.
    bounds = [(0.05, None), *[(None, None)] * (len(start) - 1)]
    return minimize(loss_and_gradient, start, jac=True, bounds=bounds).x if len(terms) else start
