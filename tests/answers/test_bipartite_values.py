"""Counts, stars and labels in bipartite data, and nodes that training never meets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import crossnet
from crossnet import CrossnetError, make_bipartite

QUIET = {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    def run(links, sides=None, values="links", one_set=None, **settings):
        data = make_bipartite(links, sides, values=values, one_set=one_set, neighbours=3)
        brief = {"method.trials": 8, "split.valid": 0.3, "refit": False, "evaluation.control": False}
        return crossnet.train(data, out=tmp_path_factory.mktemp("run"), **QUIET | brief | settings)

    return run


def visits(inside, outside, size=80):
    """Random cells, each with one chance inside its nodes' group of four and another outside it."""
    alike = np.arange(size)[:, None] % 4 == np.arange(size) % 4
    taken = np.random.default_rng(0).random(alike.shape) < np.where(alike, inside, outside)
    return pd.DataFrame(np.argwhere(taken), columns=["left", "right"])


def in_group(cells):
    return cells.left.astype(int) % 4 == cells.right.astype(int) % 4


@pytest.mark.parametrize("model", ["top", "mc"])
def test_counts_give_the_suggestions_and_the_headline_of_plain_links(fit, model):
    links = visits(0.4, 0.01)
    plain = fit(links, model=model)
    counted = fit(links.assign(value=np.random.default_rng(1).zipf(1.8, len(links))), model=model)
    assert in_group(counted.predict(top=5)).mean() > max(0.9, in_group(plain.predict(top=5)).mean() - 0.03)
    assert counted.metrics["test/overall/map"] == pytest.approx(plain.metrics["test/overall/map"], abs=0.04)
    assert "test/overall/rmse" not in counted.metrics and 'values="ratings"' in counted.notes[0]
    assert counted.evaluate().items() <= counted.metrics.items()


@pytest.mark.parametrize("model", ["top", "mc"])
def test_what_a_user_rates_low_is_not_recommended(fit, model):
    """Everybody tries their own group and the next one equally, and likes only their own."""
    own, other = visits(0.4, 0), visits(0.4, 0).assign(right=lambda cells: (cells.right + 5) % 80)
    stars = np.random.default_rng(1).integers(2, size=len(own))
    rated = pd.concat([own.assign(value=4 + stars), other.assign(value=1 + stars)])
    run = fit(rated, model=model, **{"method.trials": None})
    assert in_group(run.predict(top=5)).mean() > 0.9


@pytest.mark.parametrize("model", ["top", "mc"])
def test_ratings_are_predicted_as_well_on_any_scale(fit, model):
    cells = visits(0.3, 0.3, 60)
    stars = 2 + 2 * in_group(cells) + np.random.default_rng(1).normal(0, 0.1, len(cells))
    errors = [
        fit(cells.assign(value=unit * stars), values="ratings", model=model).metrics["test/overall/rmse"]
        / unit
        for unit in (1, 1e-5, 1000)
    ]
    assert errors == pytest.approx([errors[0]] * 3, abs=0.05) and errors[0] < stars.std() / 2


@pytest.mark.parametrize("column", ["label", "value"])
def test_known_non_links_are_neither_learnt_nor_suggested(fit, column):
    links = visits(0.5, 0.01)
    denied = np.arange(len(links)) % 5 == 0
    train = links.assign(**{column: np.where(denied, 0, 1 if column == "label" else 7)})
    run, plain = (fit({"train": each}, split={"valid": 0}) for each in (train, links[~denied]))
    assert run.predict(pairs=links).score.tolist() == pytest.approx(
        plain.predict(pairs=links).score.tolist(), abs=1e-4
    )
    assert run.predict(top=80).merge(links.astype(str)).empty
    assert len(plain.predict(top=80).merge(links.astype(str))) == denied.sum()


def test_the_users_own_negatives_agree_with_sklearn(fit, capsys):
    cells = visits(0.6, 0.1).sample(frac=1, random_state=0)
    cells["label"] = (in_group(cells) ^ (np.arange(len(cells)) % 9 == 0)).astype(int)
    train, test = cells[400:].query("label == 1").drop(columns="label"), cells[:400]
    run = fit({"train": train, "test": test})
    scores = run.predict(pairs=test).score
    expected = {
        "links": test.label.sum(),
        "given_auc": roc_auc_score(test.label, scores),
        "given_ap": average_precision_score(test.label, scores),
        "map": fit({"train": train, "test": test.query("label == 1")}).metrics["test/links/map"],
    }
    strangers = pd.DataFrame({"left": ["nobody", "3"], "right": ["3", "nothing"], "label": [1, 0]})
    for metrics in (run.metrics, run.evaluate(), run.evaluate(pairs=pd.concat([strangers, test]))):
        assert {name: metrics[f"test/links/{name}"] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert "does not know, left out: 2" in "".join(capsys.readouterr())
    assert run.predict(top=80).merge(test.astype(str)).empty
    with pytest.raises(CrossnetError, match="left has no node 'nobody'"):
        run.evaluate(pairs=strangers)


@pytest.mark.parametrize("kind", ["positives", "one set", "0/1", "ratings"])
@pytest.mark.parametrize("model", ["top", "mc"])
def test_a_node_that_only_the_test_names_changes_no_score(fit, model, kind):
    links = visits(0.4, 0.05, 40).astype(str)
    if kind in ("0/1", "ratings"):
        links["value"] = in_group(links) * (1 if kind == "0/1" else 3)
    words = pd.DataFrame({"node": range(30), "text": [f"w{i % 4} x{i % 7} y{i}" for i in range(30)]})
    train, test = links[links.index % 5 > 0], links[::5]
    names = [f"{i}b" for i in range(10)]
    more = pd.concat([test, test[:10].assign(left=names), test[:10].assign(right=names)])
    settings = {"values": "ratings", "one_set": kind == "one set", "model": model, "method.trials": 4}
    before, after = (
        fit({"train": train, "test": each}, {"right": {"features": words}}, **settings)
        for each in (test, more)
    )
    assert after.predict(pairs=links).score.tolist() == before.predict(pairs=links).score.tolist()
    assert after.predict(node="3b").note.tolist() == ["no evidence"]


def test_a_refit_repeats_the_choice_on_every_known_link(fit):
    links = visits(0.4, 0.01).assign(value=lambda cells: 1 + cells.left % 3)
    tested, refitted = fit(links), fit(links, refit=True)
    assert refitted.evaluate() == tested.evaluate()
    assert refitted.metrics["train/steps"] == tested.metrics["train/steps"]
    (choice,) = refitted.chosen["train"]
    fixed = {name: choice[name] for name in ("emphasis", "scale", "penalty", "kappa", "product", "fill_in")}
    fixed["reach"] = sorted({choice["reach left"], choice["reach right"]})
    whole = fit(links, method=fixed, split={"test": 0, "valid": 0})
    assert refitted.predict(pairs=links).score.tolist() == whole.predict(pairs=links).score.tolist()


def test_times_in_a_third_column_are_refused_with_advice_that_works(command, here):
    (here / "log.txt").write_text("".join(f"{i % 7} {i % 5} {1_600_000_000 + 60 * i}\n" for i in range(20)))
    words = "inspect", "dataset=bipartite", "dataset.path=log.txt"
    refusal = command(*words)
    assert refusal.status == 1 and "column 3 looks like times" in refusal.err
    for advice, weighted in (("dataset.columns.value=false", False), ("dataset.columns.value=3", True)):
        result = command(*words, advice)
        assert advice in refusal.err and result.status == 0
        assert ("2 sides, weighted" in result.out) == weighted


def test_a_column_headed_label_may_have_another_role():
    table = pd.DataFrame({"left": list("aab"), "right": list("xyx"), "label": [1, 0, 1]})

    def links(*sides, **options):
        return make_bipartite(table, *sides, **options).graphs["links"].links

    assert len(links()) == 2 and links().feedback == "positives"
    assert links(columns={"value": "label"}).feedback == "binary"
    unlabelled = links(columns={"label": False})
    assert len(unlabelled) == 3 and unlabelled.label is None and unlabelled.weight is None
    assert len(links(["left", "label"])) == 3
    with pytest.raises(CrossnetError, match="'1' under 'label' contradicts"):
        make_bipartite(table.assign(left="a", right=list("xyy")))
