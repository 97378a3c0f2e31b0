"""Which alignments a model may extend by inference, and which are in doubt."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.alignment.aligners import AnchorUse, spanning_alignments
from crossnet.alignment.entities import Entities
from crossnet.data.core import Core
from crossnet.data.links import row_keys
from crossnet.data.matrices import both_ways, entries_at
from crossnet.data.study import Alignment
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.features.csr_graph import HUB
from crossnet.models.sharing import Anchors
from crossnet.ops.sparse import top_of_product

LINKS_TO_TELL = 50
FOLDS, ENOUGH_ANCHORS = 5, 200
LEAST_FOUND, LEAST_PRECISION = 3, 0.2
SAMPLED_NODES, CLOSEST = 10_000, 100
LEAST_LIFT = 1.5  # of validation links, among the pairs that the guesses point to


def doubtful_alignments(core: Core) -> frozenset[str]:
    """Those across which links recur no more than by chance: wrong anchors, or other kinds of link."""
    return frozenset(each.name for each in core.alignments if agrees_with_links(core, each) is False)


def agrees_with_links(core: Core, alignment: Alignment) -> bool | None:
    """Do clearly more links recur across these anchors than across shuffled ones? None: too few to tell."""

    def among(name: str, ends: np.ndarray) -> csr_array:
        return both_ways(core.graphs[name].train.pairs, core.graphs[name].graph.size)[ends][:, ends].tocsr()

    random, pairs = np.random.default_rng(0), alignment.pairs
    if not len(pairs):
        return None
    for side in range(2):  # one anchor for each node, so that many-to-many ones are not counted many times
        pairs = random.permutation(pairs)
        pairs = pairs[np.unique(pairs[:, side], return_index=True)[1]]
    left, right = among(alignment.left, pairs[:, 0]), among(alignment.right, pairs[:, 1])
    left.setdiag(0)  # a self-loop recurs under any anchors
    order = random.permutation(len(pairs))
    recurring, by_chance = ((left * each).sum() / 2 for each in (right, right[order][:, order]))
    possible = min(left.sum(), right.sum()) / 2
    # Well past chance, also where two hubs happen to meet; in a dense graph, half of what chance leaves.
    clear_lead = by_chance + 3 * (by_chance + 1) ** 0.5 + 0.02 * possible
    if recurring - by_chance > min(clear_lead, (possible - by_chance) / 2):
        return True
    return False if possible - by_chance >= LINKS_TO_TELL else None


def earned_inference(
    sharing: Anchors, core: Core, evaluators: Mapping[str, PairEvaluator], doubtful: frozenset[str]
) -> AnchorUse:
    """Inference must find held-out anchors again, and its guesses must foretell validation links."""
    earned = set()
    for each in spanning_alignments(core.graphs, [it for it in core.alignments if it.name not in doubtful]):
        pair = replace(
            core, graphs={end: core.graphs[end] for end in (each.left, each.right)}, alignments=[each]
        )
        validated = [evaluators[end] for end in pair.graphs if end in evaluators]
        if validated and sharing.rounds != 0:
            entities = sharing.match(pair, AnchorUse(extended=frozenset([each.name])))
            found, expected = np.sum([_foretold(pair, entities, it) for it in validated], axis=0)
            if found > LEAST_LIFT * expected + 3 * (expected + 1) ** 0.5 and _finds_anchors(sharing, pair):
                earned.add(each.name)
    return AnchorUse(extended=frozenset(earned))


def _finds_anchors(sharing: Anchors, pair: Core) -> bool:
    """One fold of the anchors is held out after another, until enough of them have been."""
    (alignment,) = pair.alignments
    if len(pairs := alignment.pairs) < FOLDS:
        return False
    fold, right, guessed = np.random.default_rng(0).permutation(len(pairs)) % FOLDS, 0, 0
    for number in range(min(FOLDS, math.ceil(FOLDS * ENOUGH_ANCHORS / len(pairs)))):
        kept, held = replace(alignment, pairs=pairs[fold != number]), pairs[fold == number]
        entities = sharing.match(replace(pair, alignments=[kept]), AnchorUse(extended=frozenset([kept.name])))
        guesses = entities.inferred(kept.left, kept.right)
        right += int(np.isin(row_keys(guesses), row_keys(held)).sum())
        guessed += int(np.isin(guesses[:, 0], held[:, 0]).sum())
    return bool(right >= max(LEAST_FOUND, LEAST_PRECISION * guessed))


def _foretold(pair: Core, entities: Entities, evaluator: PairEvaluator) -> tuple[float, float]:
    """How many validation links the other graph holds thanks to the guesses, and how many it would by chance.

    A stranger who is mistaken for a node has the same neighbours, and so foretells something too. Chance is
    therefore the rate among pairs that are just as close, by resource allocation, without the guesses. In a
    graph of two modes, a link closes three steps and not two.
    """
    name = evaluator.graph.name
    links = pair.kept[name].places[evaluator.links.pairs[~evaluator.unseen]]
    nodes = np.random.default_rng(0).permutation(np.unique(links))[:SAMPLED_NODES]
    given, guessed = (_merged(pair, ids) for ids in (entities.given, entities.nodes))
    ids, degrees = entities.given[name], given.sum(1)
    onward, start = diags_array((degrees <= HUB) / degrees.clip(min=1)) @ given, given[ids[nodes]]
    if not np.equal(*pair.graphs[name].graph.node_types[links.T]).any():
        start = top_of_product(start, onward, CLOSEST)
    close = top_of_product(start, onward[:, ids], CLOSEST).tocoo()
    source, target = nodes[close.row], close.col
    if not (free := (source != target) & (entries_at(given, ids[source], ids[target]) == 0)).any():
        return 0, 0
    source, target, level = source[free], target[free], np.floor(2 * np.log2(close.data[free]))
    level = np.unique(level, return_inverse=True)[1]
    is_link = entries_at(both_ways(links, len(ids)), source, target)
    held = entries_at(guessed, entities.nodes[name][source], entities.nodes[name][target]) > 0
    rates = np.bincount(level, is_link * ~held) / np.bincount(level, ~held).clip(min=1)
    return is_link[held].sum() / 2, rates[level[held]].sum() / 2  # most links are met from both ends


def _merged(pair: Core, ids: dict[str, np.ndarray]) -> csr_array:
    links = [ids[name][each.train.pairs] for name, each in pair.graphs.items()]
    return both_ways(np.concatenate(links), max(each.max() for each in ids.values()) + 1)
