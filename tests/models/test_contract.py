"""What every model must do: find planted links that it was not shown, and answer the same when reloaded."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import crossnet

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
QUICK = {
    "dataset.people": 240,
    "trainer.max_steps": 60,
    "wandb.mode": "disabled",
    "evaluation.baselines": False,
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize(
    "choice",
    [{"model": name} for name in ("bridge", "single", "separated", "vgae", "m3", "m6", "m9", "m12", "m13")]
    + [{"encoder": "sage"}, {"encoder": "gat"}],
    ids=str,
)
def test_planted_teams_are_found(tmp_path, choice, device):
    if "encoder" in choice:
        pytest.importorskip("dgl")
    settings = {**choice, **QUICK, "target": "papers", "trainer.accelerator": device}
    if "encoder" in choice and device == "cuda":
        with pytest.raises(crossnet.CrossnetError, match="cannot run on cuda"):
            crossnet.train(out=tmp_path, **settings)
        return
    run = crossnet.train(out=tmp_path, **settings)
    assert run.metrics["test/papers/auc"] > 0.85
    assert crossnet.evaluate(tmp_path)["test/papers/auc"] == pytest.approx(
        run.metrics["test/papers/auc"], abs=1e-3
    )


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
    settings = {"trainer.max_steps": 120, "wandb.mode": "disabled"}
    metrics = crossnet.train(out=tmp_path, dataset="acm_dblp", model="m13", **settings).metrics
    assert metrics["test/overall/auc"] >= 0.97
    assert 0.4 < metrics["test/acm/mirrored_share"] < 0.55
