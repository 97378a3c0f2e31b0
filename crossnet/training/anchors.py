"""Which alignments a model may extend by inference, and which are in doubt."""

from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array, eye_array, hstack

from crossnet.data.batch import Batch
from crossnet.data.matrices import both_ways
from crossnet.data.study import pair_keys
from crossnet.evaluation.exam import Exam
from crossnet.evaluation.metrics import clearly_above
from crossnet.models.matching import AnchorUse, agrees_with_links, closest_alignments
from crossnet.models.sharing import Anchors
from crossnet.ops.ranking import rank
from crossnet.ops.walks import Walks

HELD_OUT = 0.2  # of the anchors, to be found again
LEAST_FOUND, LEAST_PRECISION = 3, 0.2


def doubtful_alignments(batch: Batch) -> frozenset[str]:
    """Those across which links recur no more than by chance: wrong anchors, or other kinds of link."""
    return frozenset(name for name, each in batch.anchors.items() if agrees_with_links(batch, each) is False)


def earned_inference(
    sharing: Anchors, batch: Batch, exams: dict[str, Exam], doubtful: frozenset[str]
) -> AnchorUse:
    """Inference must find held-out anchors again, and its guesses must rank validation links better."""
    earned = set()
    for name in closest_alignments(batch, [name for name in batch.anchors if name not in doubtful]):
        anchors = batch.anchors[name]
        graphs = {end: batch.graphs[end] for end in (anchors.left, anchors.right)}
        pair = replace(batch, graphs=graphs, anchors={name: anchors})
        judges = [exams[end] for end in graphs if end in exams]
        if judges and sharing.rounds != 0 and _finds_anchors(sharing, pair):
            ties = sharing.ties(pair, AnchorUse(extended=frozenset([name])))
            guessed, given = (
                np.concatenate([_reciprocal_ranks(pair, ids, exam) for exam in judges])
                for ids in (ties.nodes, ties.given)
            )
            earned |= {name} if clearly_above(guessed, given) else set()
    return AnchorUse(extended=frozenset(earned))


def _finds_anchors(sharing: Anchors, pair: Batch) -> bool:
    ((name, anchors),) = pair.anchors.items()
    order = np.random.default_rng(0).permutation(anchors.pairs.shape[1])
    held, kept = np.split(order, [int(HELD_OUT * len(order))])
    if len(held) < LEAST_FOUND:
        return False
    trial = replace(pair, anchors={name: replace(anchors, pairs=anchors.pairs[:, kept])})
    guesses = sharing.ties(trial, AnchorUse(extended=frozenset([name]))).inferred(anchors.left, anchors.right)
    truth = anchors.pairs[:, held].T.cpu().numpy()
    right = np.isin(pair_keys(guesses), pair_keys(truth)).sum()
    return bool(right >= max(LEAST_FOUND, LEAST_PRECISION * np.isin(guesses[:, 0], truth[:, 0]).sum()))


def _reciprocal_ranks(pair: Batch, ids: dict[str, np.ndarray], exam: Exam) -> np.ndarray:
    """(m,) for validation links, by a link plus resource allocation on the graphs merged at equal `ids`."""
    size = max(each.max() for each in ids.values()) + 1
    links = {name: ids[name][graph.facts()[:, ::2]] for name, graph in pair.graphs.items()}
    merged, stay = both_ways(np.concatenate(list(links.values())), size), eye_array(size, dtype=np.float32)
    name = exam.graph.name
    shares = diags_array(1 / merged.sum(1).clip(min=1))
    own = ids[name]
    paths = Walks(merged[own], hstack([shares, stay], "csr"), hstack([merged, stay], "csr")[own])
    places = pair.kept[name].places
    known = both_ways(pair.graphs[name].facts()[:, ::2], len(own)) + eye_array(len(own), format="csr")
    asked = places[exam.links.pairs[exam.ranked[~exam.unseen[exam.ranked]]]]
    ranks = rank(paths.rows, asked.T.ravel(), asked.T[::-1].ravel(), known).filtered
    return (1 / ranks).reshape(2, -1).mean(axis=0)
