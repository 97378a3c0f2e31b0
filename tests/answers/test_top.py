"""`top=` gives the model's own best, whatever drives the links."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import crossnet
from crossnet.scoring import reranker

SIZE = 1500


def frame(pairs):
    return pd.DataFrame(list(pairs), columns=["source", "target"])


def by_features():
    """The last hundred nodes have features and no links."""
    random = np.random.default_rng(0)
    points = random.normal(size=(SIZE, 6))
    nearest = KDTree(points[:-100]).query(points[:-100], 12)[1]
    links = [(node, random.choice(near[1:])) for node, near in enumerate(nearest) for _ in range(2)]
    features = pd.DataFrame(points).add_prefix("x").assign(node=range(SIZE))
    return crossnet.make_study(frame(links), features=features)


STUDIES = {
    "features": by_features,
    "popularity": lambda: frame(nx.barabasi_albert_graph(SIZE, 3, seed=0).edges),
    "paths": lambda: frame(nx.powerlaw_cluster_graph(SIZE, 3, 0.9, seed=0).edges),
    "directed": lambda: crossnet.make_study(frame(nx.scale_free_graph(SIZE, seed=0).edges()), directed=True),
}


@pytest.mark.parametrize("driver", STUDIES)
def test_the_top_ten_are_the_best_of_all_pairs(train, monkeypatch, driver):
    run = train(STUDIES[driver](), **{"trainer.max_steps": 60, "trainer.check_val_every_n_epoch": 60})
    nodes = run.embed().query("v0 != 0").node.sample(100, random_state=0)
    exact = run.predict(nodes=nodes, top=SIZE)
    tenth = exact[exact["rank"] == 10].set_index("source").score

    def recall():
        found = run.predict(nodes=nodes, top=10)
        return (found.score.to_numpy() >= tenth[found.source].to_numpy() - 1e-5).sum() / 1000

    assert recall() == 1
    monkeypatch.setattr(reranker, "EXACT_PAIRS", 0)  # as for a large question
    assert recall() >= 0.95
