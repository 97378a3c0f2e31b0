"""A user's decoder, pair feature, sampler and metric, each one class and one YAML file."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import crossnet

PARTS = """
import numpy as np
import torch
from crossnet.evaluation.metrics import Metric
from crossnet.features.pairs import PairFeature
from crossnet.models.decoders import Decoder
from crossnet.models.samplers import Sampler

drawn = []

class Skewed(Decoder):
    def __init__(self, width: int, start: float = 0.0):
        super().__init__()
        self.form = torch.nn.Parameter(torch.eye(width) + start * torch.randn(width, width))

    def forward(self, vectors, pairs, adjacency):
        return (vectors[pairs[0]] @ self.form * vectors[pairs[1]]).sum(1)

class Parity(PairFeature):
    def __init__(self, broken: bool = False):
        self.broken = broken

    def __call__(self, structure, pairs):
        same = pairs[:, 0] % 20 == pairs[:, 1] % 20
        return {"same": same, **({"nan": np.full(len(pairs), np.nan)} if self.broken else {})}

class Counting(Sampler):
    def __call__(self, links):
        drawn.append(links.shape[1])
        return self.graph.non_links.sample(3 * links.shape[1])

class Again(Metric):
    def __call__(self, questions):
        return {"again": (1 / questions["rank"]).mean(), "questions": len(questions), "none": np.nan}
"""
CLASSES = {"decoder": "Skewed\nstart: 0.1", "feature": "Parity", "sampler": "Counting", "metric": "Again"}


@pytest.fixture
def parts(here, monkeypatch):
    (here / "my_parts.py").write_text(PARTS)
    for group, name in CLASSES.items():
        (here / "conf" / group).mkdir(parents=True)
        (here / "conf" / group / "mine.yaml").write_text(f"_target_: my_parts.{name}")
    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "my_parts", raising=False)
    return __import__("my_parts")


def test_parts_are_chosen_on_the_command_line_and_answer_in_another_process(parts, command, quick_words):
    words = ["--config-dir", "conf", "decoder=mine", "sampler=mine", "metric=mine", "dataset.people=100"]
    assert command(*quick_words, *words, "hydra.run.dir=run").status == 0
    run = crossnet.load("run")
    assert len(parts.drawn) == 8 and run.evaluate()["test/papers/again"] == pytest.approx(
        run.metrics["test/papers/mrr"]
    )
    subprocess.run(
        [sys.executable, "-m", "crossnet", "predict", "run=run", "graph=papers", "out=a.parquet"], check=True
    )
    found = pd.read_parquet("a.parquet").dropna(subset="score")
    assert (
        run.predict("papers", pairs=found[["target", "source"]].to_numpy().tolist()).score.tolist()
        == found.score.tolist()
    )


def test_a_pair_feature_reaches_the_model(parts, train):
    """Links join equal remainders, in groups too large and sparse for paths to show."""
    random = np.random.default_rng(0)
    source = np.arange(1000).repeat(2)
    links = pd.DataFrame({"source": source, "target": source % 20 + 20 * random.integers(50, size=2000)})
    nodes = pd.DataFrame({"node": range(1000), "x": random.random(1000)})
    study = crossnet.make_study(
        links.map("{:03}".format), features=nodes.assign(node=nodes.node.map("{:03}".format))
    )
    settings = {"trainer.max_steps": 40, "trainer.check_val_every_n_epoch": 40, "decoder.embedding": False}
    plain, ours = (
        train(study, **settings, **own) for own in ({}, {"feature": {"_target_": "my_parts.Parity"}})
    )
    assert ours.evaluate()["test/overall/auc"] > 0.95 > 0.85 > plain.metrics["test/overall/auc"]
    with pytest.raises(crossnet.CrossnetError, match="own/nan must be one finite number"):
        train(study, feature={"_target_": "my_parts.Parity", "broken": True})


@pytest.mark.parametrize("dataset", ["demo_triples", "demo_bipartite"])
def test_a_metric_gets_the_headline_s_questions_for_every_method(parts, dataset):
    small = {"dataset.people": 60} if dataset == "demo_triples" else {"dataset.readers": 60}
    settings = {
        "dataset": dataset,
        "metric": {"_target_": "my_parts.Again"},
        "wandb.mode": "disabled",
        **small,
    }
    metrics = crossnet.train(out="run", **settings, trainer={"max_steps": 4}).metrics
    graph = "en" if dataset == "demo_triples" else "links"
    for method in ("", "baselines/popularity/", "baselines/single/"):
        found = {key.removeprefix(f"{method}test/{graph}/"): value for key, value in metrics.items()}
        ends = 2 if dataset == "demo_triples" else 1
        assert found["questions"] == pytest.approx(ends * found["links"] * (1 - found["unseen_share"]))
        assert found["again"] == pytest.approx(
            found.get("mrr", found.get("map")), rel=1e-9 if ends == 2 else 0.3
        )


@pytest.mark.parametrize("group", CLASSES)
def test_a_part_must_extend_its_base_class(train, group):
    with pytest.raises(crossnet.CrossnetError, match=f"{group}._target_: 'pathlib.Path' is no subclass"):
        train(**{group: {"_target_": "pathlib.Path"}})


def test_a_metric_without_a_value_is_left_out(parts, train, ring):
    metrics = train(
        ring(), model="separated", metric={"_target_": "my_parts.Again"}, split={"folds": 2}
    ).metrics
    assert "test/overall/again_sd" in metrics and "test/overall/none" not in metrics


def test_a_data_set_that_is_not_of_the_chosen_kind_is_refused(tmp_path):
    dataset = {"_target_": "crossnet.readers.sets.demo_bipartite.demo_bipartite", "readers": 50}
    with pytest.raises(crossnet.CrossnetError, match="override /kind: bipartite"):
        crossnet.train(out=tmp_path / "run", dataset=dataset)
    assert not (tmp_path / "run").exists()
