import numpy as np
import pytest

from crossnet.data.links import row_keys
from crossnet.errors import CrossnetError
from crossnet.readers.sets import public
from crossnet.readers.sets.download import PublicFile


def sizes(study):
    return [(name, graph.size, len(graph.links)) for name, graph in study.graphs.items()]


def mirrored_share(study, anchors):
    """Of the second graph's links between anchored nodes, the share that the first graph has too."""
    left, right = study.graphs.values()
    counterpart = np.full(right.size, -1)
    counterpart[anchors[:, 1]] = anchors[:, 0]
    pairs = np.sort(counterpart[right.links.pairs], axis=1)
    return np.isin(row_keys(pairs[pairs[:, 0] >= 0]), left.links.keys).mean()


@pytest.mark.parametrize(
    ("load", "graphs", "anchor_count", "least_mirrored"),
    [
        (public.acm_dblp, [("acm", 9872, 39561), ("dblp", 9916, 44808)], 6325, 0.8),
        (public.foursquare_twitter, [("foursquare", 5313, 54233), ("twitter", 5120, 130575)], 1609, 0.2),
        (public.douban, [("online", 3906, 8164), ("offline", 1118, 1511)], 1118, 1),
        (public.arxiv, [("layer3", 2956, 6097), ("layer6", 3506, 7341)], 1514, 0.7),
    ],
)
def test_published_sizes_and_true_anchors(real_data, load, graphs, anchor_count, least_mirrored):
    study = load()
    (alignment,) = study.alignments
    assert sizes(study) == graphs
    assert [alignment.left, alignment.right] == list(study.graphs)
    assert len(alignment.pairs) == anchor_count
    assert study.notes == []
    assert mirrored_share(study, alignment.pairs) >= least_mirrored
    shuffled = np.random.default_rng(0).permuted(alignment.pairs, axis=0)
    assert mirrored_share(study, shuffled) < 0.03


def test_acm_dblp_features_are_optional(real_data):
    assert public.acm_dblp().graphs["dblp"].features.shape == (9916, 17)
    assert public.acm_dblp(features=False).graphs["dblp"].features is None


def test_all_arxiv_layers_are_anchored_by_their_ids(real_data):
    study = public.arxiv("all")
    assert sum(len(graph.links) for graph in study.graphs.values()) == 59026
    assert len({node for graph in study.graphs.values() for node in graph.nodes}) == 14065
    for alignment in study.alignments:
        left, right = study.graphs[alignment.left].nodes, study.graphs[alignment.right].nodes
        assert list(left[alignment.pairs[:, 0]]) == list(right[alignment.pairs[:, 1]])
        assert len(alignment.pairs) == len(set(left) & set(right)) > 0


def test_arxiv_layers_keep_their_order_and_weights(real_data):
    assert [alignment.name for alignment in public.arxiv([6, 3]).alignments] == ["layer6--layer3"]
    study = public.arxiv(1)
    graph = study.graphs["layer1"]
    assert study.alignments == []
    assert list(graph.nodes[graph.links.pairs[0]]) == ["1", "2"]
    assert graph.links.weight[0] == pytest.approx(1 / 3)


@pytest.mark.parametrize("layers", [0, [3, 14], [3, 3], [], "cs.SI", None, True, [3.5], [[3]]])
def test_bad_layers_are_refused_before_any_download(layers, monkeypatch):
    monkeypatch.delattr(PublicFile, "fetch")
    with pytest.raises(CrossnetError, match=r"^dataset\.layers: .* 1 to 13"):
        public.arxiv(layers)
