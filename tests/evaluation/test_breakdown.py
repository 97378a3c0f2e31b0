import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from crossnet.runs.curves import load_curves, save_curves
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store


def test_groups_hold_the_links_that_networkx_puts_there(train):
    run = train(
        model="m12", **{"dataset.people": 400, "split.keep_anchors": 0.3, "evaluation.protocol": "paper"}
    )
    store = Store(RunFolder(run.path))
    (split,) = store.splits()
    grants, scorer = split.graphs["grants"], store.scorer("train", "grants")
    graph, test = nx.empty_graph(grants.graph.size), grants.held_out["test"]
    graph.add_edges_from(grants.train.pairs.tolist())
    hops = nx.multi_source_dijkstra_path_length(graph, set(split.alignments[0].pairs[:, 1].tolist()))
    distance = np.array([max(hops.get(end, np.inf) for end in pair) for pair in test.links.pairs])
    degree = np.array([min(graph.degree[end] for end in pair) for pair in test.links.pairs])
    groups = {"degree_0": degree == 0, "degree_2-3": np.isin(degree, [2, 3]), "distance_2": distance == 2}
    groups |= {"distance_3+": (distance >= 3) & (distance < np.inf), "distance_none": distance == np.inf}
    for name, members in groups.items():
        scores = scorer.scores(np.concatenate([test.links.pairs[members], test.negatives]))
        auc = roc_auc_score(np.arange(len(scores)) < members.sum(), scores)
        assert run.metrics[f"test/grants/by_{name}_links"] == members.sum()
        assert run.metrics[f"test/grants/by_{name}_auc"] == pytest.approx(auc)


def test_the_groups_of_triples_add_up_to_the_whole(train):
    metrics = train(dataset="demo_triples", model="single").metrics
    for by in ("degree", "distance"):
        groups = [key[:-3] for key in metrics if key.startswith(f"test/ja/by_{by}") and key.endswith("mrr")]
        groups = [group for group in groups if not group.endswith("degree_0_")]  # which are set apart
        total = sum(metrics[f"{group}mrr"] * metrics[f"{group}links"] for group in groups)
        assert total == pytest.approx(
            metrics["test/ja/mrr"] * metrics["test/ja/links"] * (1 - metrics["test/ja/unseen_share"])
        )


def test_curves_span_phases_and_end_at_the_reported_figure(train):
    run = train(model="m3", **{"trainer.max_steps": 8})
    curves = load_curves(run.path)
    assert curves["loss/total"][:, 0].tolist() == list(range(1, 9))
    assert curves["valid/papers/auc"][:, 0].tolist() == [2, 4]
    assert curves["valid/grants/auc"][:, 1].max() == run.metrics["valid/grants/auc"]


def test_a_long_curve_is_thinned_and_keeps_its_ends(tmp_path):
    save_curves(tmp_path, {"loss": [(step, -step) for step in range(5000)]})
    points = load_curves(tmp_path)["loss"]
    assert len(points) == 250 and points[[0, -1]].tolist() == [[0, 0], [4999, -4999]]
