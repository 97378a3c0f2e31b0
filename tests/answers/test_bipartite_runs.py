"""Bipartite data from end to end."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import crossnet
from crossnet import CrossnetError, make_bipartite
from crossnet.data.links import Links
from crossnet.data.side_graphs import with_side_graphs
from crossnet.data.split import split_study
from crossnet.data.splitters import SplitSettings
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluators
from crossnet.models.tensors import GraphTensors
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.terms import Tucker
from crossnet.solvers import methods

QUIET = {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
QUIET |= {"refit": False, "evaluation.control": False}


def planted(labels="positives", shape=(36, 30), names=("left", "right"), share=0.5):
    """A cell is a link if all its nodes are in the same one of three groups; features tell the groups."""
    random = np.random.default_rng(0)
    index = np.argwhere(random.random(shape) < share)
    is_link = np.ptp(index % 3, axis=1) == 0
    links = pd.DataFrame(
        {name: [f"{name[0]}{i}" for i in each] for name, each in zip(names, index.T, strict=True)}
    )
    values = {"binary": is_link * 1, "ratings": 2 + 2 * is_link + random.normal(0, 0.1, len(index))}
    links = links[is_link] if labels == "positives" else links.assign(value=values[labels])
    sides = {
        name: {
            "features": pd.DataFrame(
                np.eye(3)[np.arange(size) % 3] + random.normal(0, 0.05, (size, 3)),
                [f"{name[0]}{i}" for i in range(size)],
            )
        }
        for name, size in zip(names, shape, strict=True)
    }
    return links, sides


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    def run(links, sides=None, out=None, values="ratings", **settings):
        data = make_bipartite(links, sides, values=values, neighbours=3)
        brief = (
            {}
            if settings.get("model", "top")[-1].isdigit() or settings.get("model") == "separated"
            else {"method.trials": 6}
        )
        return crossnet.train(data, out=out or tmp_path_factory.mktemp("run"), **QUIET | brief | settings)

    return run


@pytest.fixture(scope="module")
def run(fit):
    links, sides = planted()
    sides["left"]["nodes"] = pd.DataFrame({"node": ["l0", "loner"], "name": ["Ada", ""]})
    return fit(links, sides)


@pytest.mark.parametrize("labels", ["positives", "binary", "ratings"])
@pytest.mark.parametrize("model", ["top", "tk", "mc", "grmc", "separated", "m4", "m13"])
def test_every_model_finds_a_planted_pattern_and_reloads(fit, model, labels):
    settings = {"split.valid": 0.4, "trainer.max_steps": 30, "evaluation.control": True}
    run = fit(*planted(labels), model=model, **settings)
    # With positives only, the unlisted cells of the pattern are negatives too, which caps the AUC near 0.9.
    assert run.metrics["test/overall/auc"] > (0.75 if labels == "positives" else 0.9)
    if labels == "ratings":
        assert run.metrics["test/overall/rmse"] < 0.6 < run.metrics["baselines/popularity/test/links/rmse"]
    stored = {key: value for key, value in run.metrics.items() if not key.startswith(("time", "train"))}
    assert run.evaluate() == pytest.approx(stored)


def test_the_structural_decoder_takes_a_table_too(fit):
    links, sides = planted()
    run = fit(links, sides, model="separated", decoder="structural", **{"trainer.max_steps": 30})
    assert run.metrics["test/overall/auc"] > 0.75
    assert run.evaluate().items() <= run.metrics.items()
    answers = run.predict(top=2, why=True).dropna(subset="score")
    assert len(answers) > 60 and answers.merge(links).empty and answers.right.str.startswith("r").all()


@pytest.mark.parametrize("solver", ["exact", "low_rank"])
@pytest.mark.parametrize("labels", ["positives", "binary"])
def test_hyperedges(fit, solver, labels):
    data = planted(labels, (12, 15, 18), ("drug", "gene", "cell"), share=0.3)
    # A low-rank fit takes a second, so that search has one family and no control.
    search = {"evaluation.control": True} if solver == "exact" else {"method.links": 0.5, "method.trials": 2}
    run = fit(*data, **search, **{"method.solver": solver, "split.valid": 0.4})
    assert run.metrics["test/overall/auc"] > (0.8 if labels == "positives" else 0.99)
    answers = run.predict(queries=pd.DataFrame({"cell": ["c1"], "drug": ["d4"]}), top=2)
    assert list(answers) == ["drug", "gene", "cell", "score", "rank"]
    assert [int(gene[1:]) % 3 for gene in answers.gene] == [1, 1]
    assert run.predict(pairs=answers.iloc[:, :3]).score.tolist() == answers.score.tolist()


@pytest.mark.parametrize("new", ["rows", "columns", "both"])
def test_new_nodes_are_scored_through_their_graphs(fit, new):
    run = fit(*planted("binary"), split={"new": new, "test": 0.25, "valid": 0.3})
    assert run.metrics[f"test/overall/new_{new}_auc"] > 0.95


@pytest.mark.parametrize("labels", ["positives", "binary"])
def test_large_tables_are_never_formed(fit, monkeypatch, labels):
    monkeypatch.setattr(methods, "TABLE_CELLS", 100)
    monkeypatch.setattr(methods, "EXACT_CELLS", 100)
    run = fit(*planted(labels, (90, 90)), method={"rank": 3, "factors": 4}, split={"valid": 0.4})
    assert {part["solver"] for part in run.chosen["train"]} <= (
        {"low_rank"} if labels == "binary" else {"exact", "local"}
    )
    terms = Store(RunFolder(run.path)).scorer("train", "links").field.terms
    assert not any(isinstance(term, Tucker) for term in terms) and run.metrics["test/overall/auc"] > 0.8


def test_sides_may_have_no_graph(fit):
    links, sides = planted("binary")
    assert fit(links).metrics["test/overall/auc"] > 0.95
    assert fit(links, {"left": sides["left"]}, method={"links": 0}).metrics["test/overall/auc"] > 0.85
    with pytest.raises(CrossnetError, match="no side has a graph"):
        fit(links, model="tk")
    with pytest.raises(CrossnetError, match="no side has a graph"):
        fit(links, model="m13")


def test_a_list_of_neighbours_may_hold_all(fit):
    run = fit(*planted(), method={"neighbours": ["all", 2]}, **{"trainer.max_steps": 1})
    assert run.chosen["train"][0]["neighbours"] is None


def test_own_product_and_kappa(fit, monkeypatch):
    monkeypatch.setattr(methods, "my_kappa", lambda z, scale: torch.exp(scale * z), raising=False)
    fixed = {"scale": 2, "penalty": 1, "reach": 1, "links": 0, "neighbours": "all"}
    choices = [
        ("torch.add", "crossnet.solvers.methods.my_kappa"),
        ("cartesian", "diffusion"),
        ("torch.maximum", "diffusion"),
    ]
    links, sides = planted("binary")
    own, built_in, other = (
        fit(links, sides, method=fixed | {"product": product, "kappa": kappa})
        .predict(pairs=links)
        .score.to_numpy()
        for product, kappa in choices
    )
    assert own == pytest.approx(built_in, abs=1e-3) and other != pytest.approx(built_in, abs=1e-3)


def test_held_out_labels_change_nothing(fit):
    links, sides = planted("binary")
    train, test = links[::2], links[1::2]
    first, flipped = (
        fit({"train": train, "test": each}, sides) for each in (test, test.assign(value=1 - test.value))
    )
    assert first.predict(pairs=links).equals(flipped.predict(pairs=links))
    assert first.metrics["test/overall/auc"] == pytest.approx(1 - flipped.metrics["test/overall/auc"])


def test_cross_validation_reports_means_and_predicts_from_all_links(fit):
    links, sides = planted("ratings")
    run = fit(links, sides, split={"folds": 3, "valid": 0.4})
    assert run.metrics["test/links/links"] == pytest.approx(len(links) / 3) and len(run.chosen) == 3
    assert 0 < run.metrics["test/overall/rmse_sd"] < run.metrics["test/overall/rmse"] < 0.5
    assert run.evaluate()["test/overall/rmse"] == pytest.approx(run.metrics["test/overall/rmse"])
    with pytest.raises(CrossnetError, match="trained on all"):
        run.evaluate(pairs=links)


def test_a_resumed_search_ends_as_an_unbroken_one(fit, tmp_path):
    links, sides = planted()
    whole = fit(links, sides)
    fit(links, sides, tmp_path, **{"trainer.max_steps": 3})
    manifest = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"finished": False}))  # as a kill leaves it
    resumed = crossnet.resume(tmp_path, make_bipartite(links, sides, neighbours=3), trainer={"max_steps": -1})
    assert resumed.chosen == whole.chosen and resumed.metrics["train/steps"] == 6
    assert resumed.predict().equals(whole.predict())


def test_suggestions_leave_out_known_links_and_flag_nodes_without_evidence(run):
    answers, (links, _) = run.predict(top=3), planted()
    assert answers.merge(links).empty and answers[answers.left == "loner"].note.tolist() == ["no evidence"]
    assert run.predict(node="Ada", top=3).right.tolist() == answers[answers.left == "l0"].right.tolist()
    backwards = run.predict("right", node="r0", top=99, exclude=["l1"])
    assert set(backwards.left) == {f"l{i}" for i in range(36)} - {"l1", *links[links.right == "r0"].left}
    assert run.predict(pairs=backwards[["right", "left"]]).score.tolist() == backwards.score.tolist()
    assert run.embed("right", nodes=["r3"]).node.tolist() == ["r3"]


def test_a_moved_run_answers_on_the_command_line(run, command, here):
    shutil.copytree(run.path, "moved")
    (here / "pairs.csv").write_text("Right,Left,why\nr1,l0,a\nr0,l0,b\n")
    assert command("predict", "run=moved", "pairs=pairs.csv", "out=scores.csv").status == 0
    scores = pd.read_csv("scores.csv")
    assert list(scores) == ["Right", "Left", "why", "score"] and scores.score[1] > scores.score[0]
    assert "MAP" in command("evaluate", "run=moved", "pairs=pairs.csv").out
    assert "nearest: 'r0'" in command("predict", "run=moved", "graph=right", "node=r00").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=top", "is for bipartite data"),
        ("dataset=demo_bipartite model=top encoder=sage", "encoder=sage is not used by method=top"),
        ("dataset=demo_bipartite model=m13 decoder=complex", "knowledge graphs only"),
        ("dataset=demo_bipartite method.kappa=difusion", "Did you mean 'diffusion'"),
        ("dataset=demo_bipartite method.penalty=0", "method.penalty"),
        ("dataset=demo_bipartite split.keep_anchors=0.5", "is not used on bipartite data"),
        ("dataset=demo_bipartite evaluation.filter=train", "is not used on bipartite data"),
        ("dataset=demo_bipartite stopping.metric=rmse", "has no rmse"),
        (
            "dataset=demo_bipartite method.kappa=torch.exp trainer.enable_progress_bar=false",
            "a tensor and a scale",
        ),
        ("dataset=demo_bipartite method.closeness=1", "in one set"),
        ("dataset=demo_bipartite trainer.precision=bf16-mixed", "trainer.precision"),
        ("dataset=demo_bipartite model=m13 target=left", "target=left is not used"),
        ("dataset=demo stopping.metric=map", "has no map; use merit, auc"),
    ],
)
def test_impossible_combinations_get_one_line(command, words, message):
    result = command(*words.split())
    said = result.err.rpartition("Training on cpu\n")[2]  # a user's function fails only when it is called
    assert result.status == 1 and message in said and said.count("\n") == 1


def test_a_network_draws_non_links_between_the_sides():
    data = make_bipartite(np.array([[1, np.nan]] * 6))
    graph = GraphTensors.of(
        with_side_graphs(split_study(data, SplitSettings(valid=0, test=0))).graphs["links"]
    )
    assert set(map(tuple, np.sort(graph.non_links.sample(99).T).tolist())) == {(left, 7) for left in range(6)}


def test_a_network_is_validated_on_non_links_between_the_sides():
    split = split_study(make_bipartite(planted()[0]), SplitSettings(test=0))
    train = split.graphs["links"].train
    drawn = GraphTensors.of(with_side_graphs(split).graphs["links"]).non_links.sample(200).T.numpy()
    drawn = np.sort(drawn)  # the graph is undirected
    assert drawn[:, 0].max() < 36 <= drawn[:, 1].min() and drawn[:, 1].max() < 66
    assert len(Links(drawn).without(train)) == 200

    class Recorder(Scorer):
        def scores(self, links, end=None):
            return np.zeros(len(links))

        def ranking(self, end, among):
            candidates.extend(among)
            return lambda queries: asking.extend(queries[:, 0]) or torch.zeros(len(queries), len(among))

    asking, candidates = [], []
    evaluators(split, "valid", EvaluationSettings())["links"].quick(Recorder(), "auc")
    assert max(asking) < 36 <= min(candidates) and max(candidates) < 66


@pytest.mark.parametrize("model", ["top", "separated"])
def test_without_a_test_split_the_validation_metrics_are_printed(command, here, model):
    planted()[0].to_csv("links.csv", index=False)
    words = f"dataset=bipartite dataset.path=links.csv model={model} split.test=0 trainer.max_steps=2"
    result = command(*words.split(), "wandb.mode=disabled")
    assert result.status == 0 and "Validation links" in result.out and "MAP" in result.out


def test_later_pairs_follow_the_rules_of_a_test_file(fit, run):
    pairs = pd.DataFrame({"left": ["l0", "l0"], "right": ["r1", "r2"]})
    assert run.evaluate(pairs=pairs.assign(value=[1, -1]))["test/links/links"] == 1
    with pytest.raises(CrossnetError, match="row 1: '5' under 'value' is neither 0 nor 1"):
        fit(*planted("binary")).evaluate(pairs=pairs.assign(value=[1, 5]))


def test_columns_of_pairs_are_named_by_side(run):
    pairs = pd.DataFrame({"who": ["l0"], "right": ["r1"]})
    assert run.predict(pairs=pairs, columns={"left": "who"}).columns.tolist() == ["who", "right", "score"]
    with pytest.raises(CrossnetError, match=r"columns: 'lft' is unknown\. Did you mean 'left'"):
        run.predict(pairs=pairs, columns={"lft": "who"})
