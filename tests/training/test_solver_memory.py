"""Refusing bipartite jobs that cannot fit."""

import re

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.ops import memory

QUIET = {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}


class Accepted(Exception):
    pass


def table(shape, rows):
    random = np.random.default_rng(0)
    index = {name: random.integers(size, size=rows) for name, size in zip("abc", shape, strict=False)}
    links = pd.DataFrame(index).drop_duplicates()
    ring = [pd.DataFrame({"source": range(size), "target": np.roll(range(size), 1)}) for size in shape]
    sides = {name: {"edges": edges} for name, edges in zip(index, ring, strict=True)}
    return crossnet.make_bipartite(
        links.assign(value=random.integers(1, 6, len(links))), sides, values="ratings"
    )


@pytest.fixture
def start(monkeypatch, tmp_path):
    """The refusal of a job when `free` GB are free, or None. No job is trained."""

    def accept(*_):
        raise Accepted

    def run(data, free, **settings):
        monkeypatch.setattr(memory, "free_bytes", lambda _: free * 1e9)
        with pytest.raises((Accepted, CrossnetError)) as raised:
            crossnet.train(data, out=tmp_path / "run", **QUIET | settings)
        assert not (tmp_path / "run").exists()
        return str(raised.value) or None

    monkeypatch.setattr("crossnet.training.learner.Learner.check", accept)
    return run


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"method.rank": 20_000}, "method.rank"),
        ({"method.solver": "low_rank", "method.factors": 1024}, "method.factors"),
        ({"model": "mc", "method.factors": [8, 1024]}, "method.factors"),
    ],
)
def test_a_solver_is_refused_with_a_setting_under_which_it_fits(start, settings, key):
    data = table((20_000, 5000), 20_000)
    advice = re.search(rf"1.0 GB is free; set {key}=(\d+) ", start(data, 1, **settings))
    assert start(data, 1, **settings | {key: int(advice[1])}) is None
    assert start(data, 1, **settings, batch={"check_memory": False}) is None


def test_the_estimate_covers_a_dense_decomposition(start):
    """The graph, its eigenvectors and LAPACK's workspace are four 20,000² matrices of 1.6 GB."""
    refusal = start(table((20_000, 50), 20_000), 1, method={"rank": 20_000, "links": 0})
    assert 6.4 < float(re.search(r"needs about (\S+) GB", refusal)[1]) < 20


def test_a_network_is_refused_too(start):
    data = table((2000, 2000), 5000)
    assert "set batch.sample=true" in start(data, 3, model="m13", inputs={"table_width": 16384})
    assert start(data, 3, model="m13") is None


def test_three_sides_of_a_thousand_need_no_table_of_a_billion_weights(start):
    """That table alone would take 4 GB."""
    assert start(table((1000, 1000, 1000), 5000), 3) is None
