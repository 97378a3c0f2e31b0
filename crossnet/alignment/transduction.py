"""Missing anchors, by transduction over the tensor product of two graphs.

Anchors are the links of a bipartite graph Y between the graphs' nodes. A round takes one step G Y H, so
that a pair scores by its anchored neighbours; lets the pairs compete for nodes; and adds the winners to Y.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.matrices import indicator
from crossnet.ops.sparse import top_of_product, top_of_rows

ROUNDS = 20
CANDIDATES, FED_BACK = 30, 5  # for each node
HUB_DAMPING = 0.15  # an anchor counts for (the product of its ends' degrees) to the minus this
DOUBT = 3  # unseen anchored neighbours that each node is assumed to have, so that one match proves little
NO_MATCH = 0.17  # the cosine at which a pair is as likely as having no counterpart
SHARPNESS = 8


def transduce(
    left: csr_array,
    right: csr_array,
    anchors: np.ndarray,
    classes: Sequence[np.ndarray],
    rounds: int = ROUNDS,
) -> csr_array:
    """(n, m) each likely pair's share, from 0 to 1. No node's shares add up to more than 1.

    Args:
        left, right: the graphs' symmetric adjacency matrices.
        anchors: (a, 2). Their nodes get no further pairs.
        classes: (n,) and (m,), from `type_classes`. Only nodes of one class are paired.
    """
    # Equal scores are settled by position, which must not tell anything where the graphs' ids run alike.
    place = np.random.default_rng(0).permutation(right.shape[0])
    right = right[np.argsort(place)][:, np.argsort(place)].sorted_indices()
    known = indicator(np.column_stack([anchors[:, 0], place[anchors[:, 1]]]), left.shape[0], right.shape[0])
    free = [known.sum(axis) == 0 for axis in (1, 0)]
    damping = [diags_array(graph.sum(1).clip(min=1) ** -HUB_DAMPING) for graph in (left, right)]
    doubt = DOUBT * np.median((damping[0] @ known @ damping[1]).data)
    shares, right_classes = csr_array(known.shape), classes[1][np.argsort(place)]
    for _ in range(rounds):
        links = damping[0] @ (known + top_of_rows(shares, FED_BACK)) @ damping[1]
        rows = diags_array(free[0] / np.sqrt(left @ links.sum(1) + doubt))
        columns = diags_array(free[1] / np.sqrt(right @ links.sum(0) + doubt))
        cosines = top_of_product(rows @ left @ links, right @ columns, CANDIDATES)
        cosines.data *= classes[0].repeat(np.diff(cosines.indptr)) == right_classes[cosines.indices]
        cosines.eliminate_zeros()
        shares = compete(cosines)
    return shares[:, place]


def compete(cosines: csr_array) -> csr_array:
    """Sinkhorn's scaling of sharpened cosines, in which a node may also stay unmatched."""
    odds = (cosines.astype(float) / NO_MATCH).power(SHARPNESS)
    columns = np.ones(odds.shape[1])
    for _ in range(10):
        rows = 1 / (1 + odds @ columns)
        columns = 1 / (1 + odds.T @ rows)
    rows = np.minimum(rows, 1 / (1 + odds @ columns))
    return csr_array(diags_array(rows) @ odds @ diags_array(columns))
