"""The public sets of plain graphs. Node ids are the numbers that the source files use."""

import zipfile
from collections.abc import Sequence

import numpy as np
import scipy.io
import scipy.sparse

from crossnet.data.build import clean_links, make_alignment, numbers_as_ids, scale_features
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError
from crossnet.readers.sets.download import fetch
from crossnet.readers.sets.shared_ids import align_by_ids

ARXIV = "arXiv-Netscience_Multiplex_Coauthorship"
ARXIV_LAYERS = range(1, 14)


def acm_dblp(features: bool = True) -> Study:
    """Co-authors in two bibliographies, with 17 counts for each author."""
    return _matlab_pair("acm_dblp", "acm-dblp/ACM-DBLP-A.mat", ("ACM", "DBLP"), features)


def foursquare_twitter() -> Study:
    """Friends on two social networks."""
    file = "foursquare-twitter/foursquare-twitter.mat"
    return _matlab_pair("foursquare_twitter", file, ("foursquare", "twitter"), features=False)


def douban() -> Study:
    """Contacts on Douban, and the part of them who also met offline."""
    notes: list[str] = []
    graphs = {}
    for name in ("online", "offline"):
        pairs = np.loadtxt(fetch(f"douban/{name}/edgelist/{name}.edgelist"), np.int64)
        links = clean_links(pairs, where=name, notes=notes)
        graphs[name] = Graph(name, numbers_as_ids(np.arange(pairs.max() + 1)), links)
    anchors = np.loadtxt(fetch("douban/dictionaries/groundtruth"), np.int64)
    return Study("douban", graphs, [make_alignment("online", "offline", anchors)], notes)


def arxiv(layers: Sequence[int] | int | str = (3, 6)) -> Study:
    """Weighted co-authors in the chosen arXiv categories, anchored by the ids that all layers share."""
    chosen = _chosen_layers(layers)
    with zipfile.ZipFile(fetch(f"arxiv-multiplex/{ARXIV}.zip")) as archive:
        rows = np.loadtxt(archive.open(f"{ARXIV}/Dataset/arxiv_netscience_multiplex.edges"))
    notes: list[str] = []
    graphs = {}
    for layer in chosen:
        name, own = f"layer{layer}", rows[rows[:, 0] == layer]
        authors, pairs = np.unique(own[:, 1:3].astype(np.int64), return_inverse=True)
        links = clean_links(pairs, own[:, 3], where=name, notes=notes)
        graphs[name] = Graph(name, numbers_as_ids(authors), links)
    return Study("arxiv", graphs, align_by_ids(graphs), notes)


def _chosen_layers(layers: Sequence[int] | int | str) -> list[int]:
    if layers == "all":
        return list(ARXIV_LAYERS)
    chosen = list(layers) if isinstance(layers, Sequence) else [layers]
    valid = [layer for layer in chosen if type(layer) is int and layer in ARXIV_LAYERS]
    if not chosen or len(set(valid)) < len(chosen):
        raise CrossnetError(
            f"dataset.layers: expected all, or different numbers from 1 to 13 such as [3,6]; got {layers!r}"
        )
    return valid


def _matlab_pair(study: str, file: str, variables: tuple[str, str], features: bool) -> Study:
    """Two symmetric adjacency matrices, and `gnd`, their anchors counted from 1."""
    feature_variables = [f"{variable}_node_feat" for variable in variables]
    arrays = scipy.io.loadmat(fetch(file), variable_names=[*variables, *feature_variables, "gnd"])
    notes: list[str] = []
    graphs = {}
    for variable, counts in zip(variables, feature_variables, strict=True):
        name, upper = variable.lower(), scipy.sparse.triu(arrays[variable])
        graphs[name] = Graph(
            name,
            numbers_as_ids(np.arange(upper.shape[0]) + 1),
            clean_links(np.column_stack(upper.nonzero()), where=name, notes=notes),
            features=scale_features(arrays[counts]) if features else None,
        )
    left, right = graphs
    return Study(study, graphs, [make_alignment(left, right, arrays["gnd"] - 1)], notes)
