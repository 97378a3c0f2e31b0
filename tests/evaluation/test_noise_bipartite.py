"""On random links nothing can be predicted, however they are split."""

import numpy as np
import pandas as pd
import pytest
import torch

import crossnet
from crossnet.data.split import SplitSettings, split_study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.tables import TableEvaluator
from crossnet.scoring.embedding import DotScorer

QUIET = {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
MODELS = {
    "top": {"method.trials": 5},
    "mc": {"method.trials": 3, "method.loss": "squared", "method.factors": 4},
    "separated": {"trainer.max_steps": 20, "encoder.width": 8, "inputs.table_width": 8},
}
SPLITS = {
    "share": {"test": 0.4},
    "folds": {"folds": 2},
    "rows": {"test": 0.4, "new": "rows"},
    "columns": {"test": 0.4, "new": "columns"},
    "both": {"test": 0.55, "new": "both"},
    "own": {},
}


def noise(count, ids, kind="positives"):
    random = np.random.default_rng(0)
    links = pd.DataFrame(random.integers(ids, size=(count, 2)), columns=["left", "right"]).drop_duplicates()
    if kind == "both ways":
        return pd.concat([links, links.set_axis(["right", "left"], axis=1)], ignore_index=True)
    values = {"0/1": random.integers(2, size=len(links)), "counts": random.geometric(0.3, len(links))}
    return links.assign(value=values[kind]) if kind in values else links


def assert_near_chance(metrics):
    """Within four standard errors, for the headline and for each kind of new node."""
    found = {key.removeprefix("test/links/"): value for key, value in metrics.items()}
    new = {prefix: found.get(f"{prefix}links", 0) for prefix in ("new_rows_", "new_columns_", "new_both_")}
    headline = next(filter(None, [round(found["links"] * (1 - found["unseen_share"])), *new.values()]))
    assert headline > 100
    for prefix, count in {"": headline, **new}.items():
        # Of labelled rows, only the few rows that have both a 0 and a 1 give an AUC.
        name = f"{prefix}pooled_auc" if "given_auc" in found else f"{prefix}auc"
        if count > 30:
            spread = (3 if "given_auc" in found else 8) ** -0.5
            assert found[name] == pytest.approx(0.5, abs=4 * spread / count**0.5), name
    assert "given_auc" in found or found["map"] < 0.07


@pytest.mark.parametrize("kind", ["positives", "both ways", "0/1", "counts"])
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("model", MODELS)
def test_every_split_scores_near_chance(tmp_path, model, split, kind):
    links = noise(500 if kind == "both ways" else 1000, 400, kind)
    if split == "own":
        later = (links.left * links.right + links.left + links.right) % 101 < 40  # with a pair, its reverse
        links = {"train": links[~later], "test": links[later]}
    data = crossnet.make_bipartite(links, one_set=kind == "both ways")
    settings = {"model": model, "split": SPLITS[split] | {"valid": 0.51}, **MODELS[model], **QUIET}
    settings["evaluation.baselines"] = model == "top"  # they are the same beside every model
    assert_near_chance(crossnet.train(data, out=tmp_path, refit=False, **settings).metrics)


@pytest.mark.parametrize("kind", ["positives", "0/1"])
@pytest.mark.parametrize("split", [{"by": "time"}, {"new": "nodes", "by": "random"}], ids=["time", "nodes"])
def test_dated_links_score_near_chance(tmp_path, split, kind):
    links = noise(1000, 400, kind)
    data = crossnet.make_bipartite(links.assign(time=np.arange(len(links))))
    settings = {"split": split | {"test": 0.4, "valid": 0.2}, **MODELS["top"], **QUIET}
    assert_near_chance(crossnet.train(data, out=tmp_path, refit=False, **settings).metrics)


def test_a_model_that_only_knows_which_nodes_are_new_gains_nothing():
    data = crossnet.make_bipartite(noise(3000, 5000))
    split = split_study(data, SplitSettings(test=0.2)).with_borrowed_links()
    graph, train = split.graphs["links"].graph, split.graphs["links"].train
    vectors = torch.tensor((graph.types == 0) | ~graph.linked(train))[:, None].float()
    model = DotScorer(vectors, torch.ones(graph.size, dtype=bool), torch.tensor(0.0))
    paper, strict = (
        TableEvaluator(split, "links", "test", EvaluationSettings(each)) for each in ("paper", "strict")
    )
    assert paper.quick(model, "auc") > 0.7
    assert strict.quick(model, "auc") == pytest.approx(0.5)
    areas = [value for name, value in strict.metrics(model).items() if name.endswith("auc")]
    assert areas == pytest.approx([0.5] * 5)
