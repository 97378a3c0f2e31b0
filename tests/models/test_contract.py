"""What every model must do, on every kind of data that it takes."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import crossnet
from crossnet.config.keys import choices
from crossnet.data.matrices import known_answers
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store
from crossnet.scoring.scorer import filled

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
QUIET = {"wandb.mode": "disabled", "evaluation.baselines": False, "refit": False}
QUICK = QUIET | {"dataset.people": 240, "trainer.max_steps": 60}
SOLVERS = ("top", "tk", "mc", "grmc")
# For each kind: data with planted groups, a metric, and a value of it that is far above chance.
KINDS = {
    "graphs": ({"dataset.people": 240, "trainer.max_steps": 60}, "auc", 0.85),
    "triples": ({"dataset": "demo_triples", "dataset.people": 60, "trainer.max_steps": 60}, "mrr", 0.18),
    "bipartite": (
        {"dataset": "demo_bipartite", "dataset.readers": 160, "trainer.max_steps": 30},
        "auc",
        0.65,
    ),
}
CASES = [
    (kind, {"model": model})
    for kind in KINDS
    for model in choices("model")
    if model != "auto"
    and (kind == "bipartite" or model not in SOLVERS)
    and not (kind == "triples" and model in ("ncn", "vgae"))
]
CASES += [("graphs", {"encoder": "sage"}), ("graphs", {"encoder": "gat"})]
CASES += [("bipartite", {"model": "bridge", "decoder": "structural"})]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize(("kind", "choice"), CASES, ids=str)
def test_a_model_finds_planted_links_and_its_stored_scorer_is_consistent(tmp_path, kind, choice, device):
    data, metric, floor = KINDS[kind]
    settings = {**choice, **QUIET, **data, "trainer.accelerator": device}
    if choice.get("model") == "ncn":  # whose steps each fit an eighth of the links
        settings["trainer.max_steps"] = 600
    if choice.get("model") in ("mc", "grmc"):  # whose steps are each a whole fit
        settings["trainer.max_steps"], settings["method.trials"] = -1, 6
    if "encoder" in choice:
        pytest.importorskip("dgl")
        if device == "cuda":
            with pytest.raises(crossnet.CrossnetError, match="cannot run on cuda"):
                crossnet.train(out=tmp_path, **settings)
            return
    run, key = crossnet.train(out=tmp_path, **settings), f"test/overall/{metric}"
    assert run.metrics[key] > floor
    assert crossnet.evaluate(tmp_path)[key] == pytest.approx(run.metrics[key], abs=2e-3)

    store, name = Store(RunFolder(tmp_path)), run.headline[-1]
    graph, scorer = store.graph(name), store.scorer(run._stages["predict"], name)
    queries = graph.links.tuples[:: len(graph.links) // 5]
    for end in range(queries.shape[1]):
        nodes = graph.node_set(end).nodes
        among = nodes[scorer.has_evidence(end)[nodes]][::2]
        links = filled(queries.repeat(len(among), axis=0), end, np.tile(among, len(queries)))
        scores = scorer.scores(links, end)
        assert scorer.scores(links[7:8], end) == pytest.approx(scores[7:8], abs=1e-6)  # alone as among others
        scores = scores.reshape(len(queries), -1)
        # A ranking may leave out what is the same for all of a query's candidates.
        assert np.ptp(scorer.ranking(end, among)(queries).numpy() - scores, axis=1).max() < 2e-3
        known = known_answers(graph, graph.links, queries, end)[:, among]
        rows, columns = scorer.best(queries, end, among, known, 1)
        best = np.where(known.toarray(), -np.inf, scores).max(axis=1)
        assert scores[rows, columns] == pytest.approx(best[np.isfinite(best)], abs=2e-3)
    vectors = [run.embed(it) for it in graph.sides or [name]]
    assert sum(map(len, vectors)) == graph.size
    if hasattr(scorer, "vectors"):
        assert np.array_equal(pd.concat(vectors).filter(regex=r"^v\d"), scorer.vectors)


def test_anchors_help_a_thinned_graph(tmp_path):
    settings = QUICK | {"dataset.people": 600, "dataset.anchors": 1, "split.keep_links.grants": 0.3}
    settings["evaluation.protocol"] = "paper"  # most of the gain is at nodes that the thinning leaves bare
    alone, helped = (
        crossnet.train(out=tmp_path / model, model=model, target="grants", **settings).metrics[
            "test/grants/auc"
        ]
        for model in ("separated", "m12")
    )
    assert helped > alone + 0.1


def test_direction_and_weights_are_learned(tmp_path):
    """Each group of 20 links to the next, and links out of even groups weigh ten times as much."""
    random = np.random.default_rng(0)
    source = random.integers(120, size=1500)
    target = (source // 20 + 1) % 6 * 20 + random.integers(20, size=1500)
    links = pd.DataFrame({"source": source, "target": target, "weight": np.where(source // 20 % 2, 2, 20)})
    links = links.drop_duplicates()
    study = crossnet.make_study(links[100:], directed=True)
    run = crossnet.train(
        study, out=tmp_path, wandb={"mode": "disabled"}, **{"decoder.weights": 1, "trainer.max_steps": 150}
    )
    forward = run.predict(pairs=links[:100])
    backward = run.predict(pairs=links[:100].rename(columns={"source": "target", "target": "source"}))
    assert roc_auc_score(np.arange(200) < 100, [*forward.score, *backward.score]) > 0.99
    assert np.median(np.abs(np.log(forward.predicted_weight / forward.weight))) < 0.3


def test_m13_on_acm_dblp(real_data, tmp_path):
    settings = {"trainer.max_steps": 120, "wandb.mode": "disabled", "evaluation.baselines": False}
    metrics = crossnet.train(out=tmp_path, dataset="acm_dblp", model="m13", **settings).metrics
    assert metrics["test/overall/auc"] >= 0.97
    assert 0.4 < metrics["test/acm/mirrored_share"] < 0.55
