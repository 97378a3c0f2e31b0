import os
import subprocess
import sys

import pandas as pd
import pytest

import crossnet
from crossnet.config.keys import choices
from crossnet.models.model import LinkModel

PAPER_PRESETS = ["separated", "vgae", *(f"m{number}" for number in range(1, 14))]


@pytest.mark.parametrize("model", PAPER_PRESETS)
def test_every_preset_trains(train, model):
    assert model in choices("model")
    run = train(model=model)
    assert run.graphs == {"m3": ["grants"], "m4": ["papers"]}.get(model, ["papers", "grants"])
    assert {key.split("/")[1] for key in run.metrics if key.startswith("test/")} == {*run.graphs, "overall"}
    assert run.metrics["test/overall/auc"] > 0.5


@pytest.mark.parametrize("strategy", ["joint", "pretrain_finetune"])
def test_the_target_is_the_headline(train, strategy):
    run = train(strategy=strategy, target="papers")
    assert run.metrics["test/overall/auc"] == pytest.approx(run.metrics["test/papers/auc"])
    assert run.predict().equals(run.predict("papers"))


@pytest.mark.parametrize("model", ["m13", "m3"])
def test_exactly_n_steps(train, monkeypatch, model):
    calls, losses = [], LinkModel.losses
    monkeypatch.setattr(LinkModel, "losses", lambda *given: calls.append(1) or losses(*given))
    run = train(model=model, trainer={"max_steps": 7, "limit_val_batches": 0})
    assert len(calls) == run.metrics["train/steps"] == run.metrics["train/best_step"] == 7


def test_early_stopping_keeps_the_best_weights(train, results):
    run = train(stopping={"patience": 2}, trainer={"max_steps": 500})
    best = run.metrics["train/best_step"]
    assert best < run.metrics["train/steps"] < 500
    assert results(run)[1] == results(train(trainer={"max_steps": best, "limit_val_batches": 0}))[1]


def test_a_seed_decides_everything(train, results):
    assert results(train(seed=0)) == results(train(seed=0)) != results(train(seed=1))


def test_the_test_file_changes_no_weight(train, ring, results):
    tests = [
        pd.DataFrame({"source": ["n0", "n1"], "target": ends}) for ends in (["n9", "n8"], ["n20", "n30"])
    ]
    first, second = (results(train({"train": ring(), "test": test}))[1] for test in tests)
    assert first == second


def test_a_training_file_is_fitted_whole(train, ring, results):
    run = train({"train": ring()})
    steps = {"max_steps": run.metrics["train/best_step"], "limit_val_batches": 0}
    whole = train(ring(), split={"valid": 0, "test": 0}, trainer=steps)
    assert results(run)[1] == results(whole)[1]


def test_a_validation_file_is_never_fitted(train, ring, results):
    files = [
        pd.DataFrame({"source": ["n0", "n1"], "target": ends}) for ends in (["n9", "n8"], ["n20", "n30"])
    ]
    first, second = (train({"train": ring(), "valid": file}, trainer={"max_steps": 2}) for file in files)
    assert results(first)[1] == results(second)[1]


def test_refit_predicts_from_every_link_and_keeps_honest_metrics(train, ring, results):
    plain, refit = train(ring()), train(ring(), refit=True)
    assert results(refit)[0] == results(plain)[0]
    whole = train(
        ring(), split={"valid": 0, "test": 0}, trainer={"max_steps": plain.metrics["train/best_step"]}
    )
    assert results(refit)[1] == results(whole)[1] != results(plain)[1]


def test_divergence_is_an_error(train):
    with pytest.raises(crossnet.CrossnetError, match="diverged"):
        train(optimizer={"lr": 1e30, "table_lr": 1e30})


def test_the_environment_is_left_as_it_was(here):
    """In a new process, since libraries set variables when they are first imported."""
    script = """
import os
before = dict(os.environ)
import crossnet
crossnet.train(model="m5", dataset={"people": 60}, trainer={"max_steps": 1}, wandb={"mode": "offline"})
assert dict(os.environ) == before, os.environ.items() ^ before.items()
"""
    environment = {name: it for name, it in os.environ.items() if not name.startswith(("PYTORCH_", "TORCH"))}
    environment.pop("WANDB_SERVICE", None)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
