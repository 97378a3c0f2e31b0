"""Which alignments a model may extend by inference, and which are in doubt."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.batch import Batch
from crossnet.data.matrices import both_ways
from crossnet.data.study import pair_keys
from crossnet.evaluation.exam import Exam
from crossnet.models.matching import AnchorUse, Ties, agrees_with_links, closest_alignments
from crossnet.models.sharing import Anchors
from crossnet.models.structural.view import HUB
from crossnet.ops.sparse import top_of_product

FOLDS, ENOUGH_ANCHORS = 5, 200
LEAST_FOUND, LEAST_PRECISION = 3, 0.2
JUDGED_NODES, CLOSEST = 10_000, 100
LEAST_LIFT = 1.5  # of validation links, among the pairs that the guesses point to


def doubtful_alignments(batch: Batch) -> frozenset[str]:
    """Those across which links recur no more than by chance: wrong anchors, or other kinds of link."""
    return frozenset(name for name, each in batch.anchors.items() if agrees_with_links(batch, each) is False)


def earned_inference(
    sharing: Anchors, batch: Batch, exams: dict[str, Exam], doubtful: frozenset[str]
) -> AnchorUse:
    """Inference must find held-out anchors again, and its guesses must foretell validation links."""
    earned = set()
    for name in closest_alignments(batch, [name for name in batch.anchors if name not in doubtful]):
        anchors = batch.anchors[name]
        graphs = {end: batch.graphs[end] for end in (anchors.left, anchors.right)}
        pair = replace(batch, graphs=graphs, anchors={name: anchors})
        judges = [exams[end] for end in graphs if end in exams]
        if judges and sharing.rounds != 0 and _finds_anchors(sharing, pair):
            ties = sharing.ties(pair, AnchorUse(extended=frozenset([name])))
            found, expected = np.sum([_foretold(pair, ties, exam) for exam in judges], axis=0)
            if found > LEAST_LIFT * expected + 3 * (expected + 1) ** 0.5:
                earned.add(name)
    return AnchorUse(extended=frozenset(earned))


def _finds_anchors(sharing: Anchors, pair: Batch) -> bool:
    """One fold of the anchors is held out after another, until enough of them have been."""
    ((name, anchors),) = pair.anchors.items()
    pairs = anchors.pairs.T.cpu().numpy()
    if len(pairs) < FOLDS:
        return False
    fold, right, guessed = np.random.default_rng(0).permutation(len(pairs)) % FOLDS, 0, 0
    for number in range(min(FOLDS, math.ceil(FOLDS * ENOUGH_ANCHORS / len(pairs)))):
        kept, held = replace(anchors, pairs=anchors.pairs[:, fold != number]), pairs[fold == number]
        ties = sharing.ties(replace(pair, anchors={name: kept}), AnchorUse(extended=frozenset([name])))
        guesses = ties.inferred(anchors.left, anchors.right)
        right += np.isin(pair_keys(guesses), pair_keys(held)).sum()
        guessed += np.isin(guesses[:, 0], held[:, 0]).sum()
    return bool(right >= max(LEAST_FOUND, LEAST_PRECISION * guessed))


def _foretold(pair: Batch, ties: Ties, exam: Exam) -> tuple[float, float]:
    """How many validation links the other graph holds thanks to the guesses, and how many it would by chance.

    A stranger who is mistaken for a node has the same neighbours, and so foretells something too. Chance is
    therefore the rate among pairs that are just as close, by resource allocation, without the guesses.
    """
    name = exam.graph.name
    links = pair.kept[name].places[exam.links.pairs[~exam.unseen]]
    nodes = np.random.default_rng(0).permutation(np.unique(links))[:JUDGED_NODES]
    given, guessed = (_merged(pair, ids) for ids in (ties.given, ties.nodes))
    ids, degrees = ties.given[name], given.sum(1)
    onward = diags_array((degrees <= HUB) / degrees.clip(min=1)) @ given[:, ids]
    close = top_of_product(given[ids[nodes]], onward, CLOSEST).tocoo()
    source, target = nodes[close.row], close.col
    if not (free := (source != target) & (_at(given, ids[source], ids[target]) == 0)).any():
        return 0, 0
    source, target, level = source[free], target[free], np.floor(2 * np.log2(close.data[free]))
    level = np.unique(level, return_inverse=True)[1]
    is_link = _at(both_ways(links, len(ids)), source, target)
    held = _at(guessed, ties.nodes[name][source], ties.nodes[name][target]) > 0
    rates = np.bincount(level, is_link * ~held) / np.bincount(level, ~held).clip(min=1)
    return is_link[held].sum() / 2, rates[level[held]].sum() / 2  # most links are met from both ends


def _merged(pair: Batch, ids: dict[str, np.ndarray]) -> csr_array:
    links = [ids[name][graph.facts()[:, ::2]] for name, graph in pair.graphs.items()]
    return both_ways(np.concatenate(links), max(each.max() for each in ids.values()) + 1)


def _at(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0)
