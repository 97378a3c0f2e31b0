"""Studies on which a run could go wrong in silence."""

import pandas as pd
import pytest

import crossnet
from crossnet.config.compose import compose
from crossnet.config.label import model_label


def test_one_training_file_may_not_reach_into_anothers_test_period(train, ring):
    links = ring()
    early = {"train": links[:100].assign(time=2009), "test": links[100:].assign(time=2010)}
    with pytest.raises(
        crossnet.CrossnetError, match="training links of b run past the first held-out links of a"
    ):
        train({"a": early, "b": {"train": links.assign(time=2023)}})
    assert train({"a": early, "b": {"train": links.assign(time=2009)}}).metrics["test/a/links"] == 20
    with pytest.raises(crossnet.CrossnetError, match="their own split"):
        train({"a": early}, split={"test_from": 2005})


def test_a_tiny_graph_does_not_choose_the_checkpoint(train, ring):
    graphs = {"big": ring(400), "tiny": ring(12)[:12]}
    both, alone = (
        train(graphs, seed=4, target=target, **{"trainer.max_steps": 30}) for target in (None, "big")
    )
    assert both.metrics["valid/tiny/links"] == 1
    assert both.embed("big").equals(alone.embed("big"))


def test_a_graph_too_small_to_split_is_trained_whole_but_cannot_be_the_target(train, ring):
    graphs = {"big": ring(), "tiny": ring()[:2]}
    run = train(graphs)
    assert "tiny: too small or too dense to hold links out, so trained whole" in run.notes
    assert run.metrics["test/overall/auc"] == pytest.approx(run.metrics["test/big/auc"])
    with pytest.raises(crossnet.CrossnetError, match="target: tiny has no validation links"):
        train(graphs, target="tiny")


def test_a_target_that_ends_before_the_common_dates_is_refused(train, ring):
    graphs = {"a": ring().assign(time=2000), "b": ring().assign(time=[2000 + row // 6 for row in range(120)])}
    with pytest.raises(crossnet.CrossnetError, match=r"target: a has no validation links.*split\.valid_from"):
        train(graphs, target="a")


def test_running_out_of_time_before_the_target_is_trained_leaves_an_unfinished_run(train, results, tmp_path):
    with pytest.raises(crossnet.CrossnetError, match="max_time ran out"):
        train(out=tmp_path, model="m3", **{"trainer.max_time": "00:00:00:00"})
    crossnet.resume(tmp_path, **{"trainer.max_time": None})
    assert results(tmp_path) == results(train(model="m3").path)


def test_steps_after_the_last_validation_can_be_kept(train):
    assert (
        train(**{"trainer.max_steps": 15, "trainer.check_val_every_n_epoch": 10}).metrics["train/best_step"]
        == 15
    )


def test_a_graph_that_was_not_trained_has_no_evidence(train):
    assert set(train(model="separated", loss={"alpha": [0, 1]}).predict("papers").note) == {"no evidence"}


@pytest.mark.parametrize("settings", [{}, {"model": "m13"}, {"dataset": "demo_triples", "model": "m12"}])
def test_mixed_precision_trains_and_other_precisions_are_refused(train, settings):
    assert train(**settings, **{"trainer.precision": "bf16-mixed"}).metrics["train/steps"] == 4
    with pytest.raises(crossnet.CrossnetError, match=r"trainer\.precision"):
        train(**settings, **{"trainer.precision": "64-true"})


def test_answers_never_replace_the_studys_own_tables(train, ring, here):
    (here / "study/a").mkdir(parents=True)
    ring().assign(score=1).to_csv(table := here / "study/a/edges.csv", index=False)
    run = train(here / "study")
    with pytest.raises(crossnet.CrossnetError, match="is not as crossnet wrote it"):
        run.predict(out=table)
    assert len(pd.read_csv(table)) == 120
    for top in (1, 2):
        run.predict(node="n0", top=top, out="study/answers.csv")
    assert len(pd.read_csv("study/answers.csv")) == 2


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({}, "bridge"),
        ({"sharing": "both", "regularizer": "soft"}, "separated+both+soft"),
        ({"dataset": "dbp5l", "model": "m13"}, "m13"),
        ({"dataset": "dbp5l", "model": "bridge", "sharing": "none"}, "bridge+no_sharing"),
    ],
)
def test_a_changed_preset_is_not_called_by_its_plain_name(settings, label):
    assert model_label(compose(settings)) == label


def test_training_links_that_form_one_clique(train):
    path = pd.DataFrame({"source": list("abc"), "target": list("bcd")})
    assert len(train(path).predict()) > 0


def test_a_time_limit_never_cuts_a_refit_short(train):
    settings = {"trainer.max_time": "00:00:00:01", "trainer.max_steps": 10**5, "refit": True}
    run = train(model="separated", **settings, **{"trainer.check_val_every_n_epoch": 10**5})
    assert (run.path / "scorers/refit.npz").exists() and run.metrics["train/steps"] < 10**5
