"""A run has a no-transfer control exactly when its model borrows."""

import pytest

import crossnet
from crossnet.config.compose import compose
from crossnet.config.keys import choices
from crossnet.data.split import split_study
from crossnet.jobs.source import read_study
from crossnet.training.gradient import GradientLearner
from crossnet.training.learner import Fitted
from crossnet.training.plan import Plan

SMALL = {"dataset.people": 60, "evaluation.baselines": True}
TABLE = {"dataset": "demo_bipartite", "dataset.readers": 40, "evaluation.baselines": True}
TABLE |= {"split.valid": 0.4, "trainer.max_steps": 2}
ALONE = {"separated", "vgae", "single", "ncn"}
NETWORKS = [name for name in choices("model") if name not in ("auto", "top", "tk", "mc", "grmc")]


def measured(run, prefix=""):
    start = f"{prefix}test/"
    return {key.removeprefix(start): value for key, value in run.metrics.items() if key.startswith(start)}


def control(run):
    return measured(run, "baselines/single/")


def has_control(settings):
    config = compose({"dataset.people": 60, "trainer.accelerator": "cpu", **settings})
    plan = Plan.of(config)
    learner = GradientLearner(plan, split_study(read_study(config), plan.split))
    return learner.control(Fitted({}, None, entities=learner._first.model.data.entities)) is not None


@pytest.mark.parametrize("model", NETWORKS)
def test_the_presets_that_transfer_have_one(model):
    assert has_control({"model": model}) == (model not in ALONE)


@pytest.mark.parametrize(
    ("settings", "borrows"),
    [
        ({"model": "m1", "loss.beta": 0}, False),
        ({"model": "m7", "loss.beta": 0}, True),
        ({"model": "bridge", "split.keep_anchors": 0}, False),
        ({"dataset": "demo_triples", "model": "m9", "sharing.a": "en", "target": "fr"}, False),
        ({"dataset": "demo_triples", "model": "m9", "sharing.a": "en", "target": "en"}, True),
        ({"model": "separated", "strategy": "pretrain_finetune"}, False),
        ({"strategy": "pretrain_finetune"}, True),
    ],
    ids=str,
)
def test_settings_that_cut_the_transfer_leave_none(settings, borrows):
    assert has_control(settings) == borrows


@pytest.mark.parametrize(
    ("model", "alone", "settings"),
    [
        ("bridge", "single", {}),
        ("m13", "separated", {}),
        ("m2", "separated", {"encoder.widths": {"papers": 8, "grants": 16}}),
        ("m12", "separated", {"batch.sample": True, "batch.links": 32}),
        ("bridge", "single", {"dataset": "demo_triples"}),
    ],
    ids=str,
)
def test_it_is_the_model_without_transfer(train, model, alone, settings):
    borrowing, separate = (train(model=name, **SMALL | settings) for name in (model, alone))
    assert control(borrowing) == measured(separate) != measured(borrowing)
    assert not control(separate)


def test_that_of_a_target_is_the_target_alone(train, ring):
    study = crossnet.make_study({"a": ring(60), "b": {"train": ring(50)[:120], "test": ring(50)[120:]}})
    run = train(study, model="m3", **{"evaluation.baselines": True})
    alone = train({"b": {"train": ring(50)[:120], "test": ring(50)[120:]}}, model="separated")
    own = {key: value for key, value in measured(alone).items() if key.startswith("b/")}
    assert own and own.items() <= control(run).items()


@pytest.mark.parametrize(
    ("model", "borrows"), [("top", True), ("tk", True), ("m12", True), ("separated", False)]
)
def test_on_a_table_it_does_without_the_sides_graphs(train, model, borrows):
    assert bool(control(train(model=model, **TABLE))) == borrows


def test_that_of_grmc_is_mc(train):
    regularised, plain = (train(model=name, **TABLE) for name in ("grmc", "mc"))
    assert control(regularised) == measured(plain) and not control(plain)


@pytest.mark.parametrize("model", ["top", "m5"])
def test_a_table_without_graphs_has_none(train, ring, model):
    table = crossnet.make_bipartite(ring().set_axis(["left", "right"], axis=1))
    assert not control(train(table, model=model, **{"evaluation.baselines": True, "trainer.max_steps": 1}))


def test_it_can_be_left_out(train):
    assert not control(train(model="m5", **SMALL, **{"evaluation.control": False}))
