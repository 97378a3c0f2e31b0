import logging
import random
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hydra
import networkx as nx
import numpy as np
import pytest
import torch
from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobRuntime

import crossnet

pytestmark = pytest.mark.usefixtures("fresh_presets")


@pytest.mark.parametrize("kind", ["path", "frame", "scipy", "networkx", "dgl"])
def test_each_kind_of_graph(train, here, monkeypatch, kind):
    graph = nx.circulant_graph(30, [1, 2])
    frame = nx.to_pandas_edgelist(graph)
    frame.to_csv("links.csv", index=False)
    given = {"path": Path("links.csv"), "frame": frame, "scipy": nx.to_scipy_sparse_array(graph)}
    if kind == "dgl":
        monkeypatch.setenv("DGLBACKEND", "pytorch")
        given["dgl"] = pytest.importorskip("dgl").from_networkx(graph)
    answer = crossnet.predict(train(given.get(kind, graph)), node=np.int64(0), top=100)
    assert sorted(answer.target.astype(int)) == list(range(3, 28))


def test_a_path_takes_data_set_options(train, ring, here):
    ring().set_axis(["who", "whom"], axis=1).to_csv("links.csv", index=False)
    run = train("links.csv", dataset={"columns": {"source": "who", "target": "whom"}})
    assert len(run.embed()) == 40


def test_a_refused_call_leaves_nothing(here):
    with pytest.raises(crossnet.CrossnetError, match="seed"):
        crossnet.train(seed=-1)
    assert not list(here.iterdir())


def test_threads_get_the_same_results(train, results, here):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda out: train(out=out), "ab")
    assert results(first) == results(second) == results(train())


def test_the_callers_state_is_untouched(train, monkeypatch):
    def state():
        return (
            [random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()],
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            [logging.root.level, *logging.root.handlers, logging.getLogger("pytorch_lightning").level],
            [Path.cwd(), *warnings.filters, torch.is_grad_enabled(), torch.get_num_threads()],
        )

    train()  # libraries add warning filters as they are imported
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")  # as Lightning's seed_everything leaves it
    with torch.no_grad():
        before = state()
        train(refit=True).evaluate()
        assert state() == before


def test_inside_a_hydra_application(train, monkeypatch):
    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    store.store("config", {"theirs": 1})
    with hydra.initialize(version_base="1.2", config_path=None, job_name="theirs"):
        assert "theirs" not in train().config
        assert hydra.compose("config") == {"theirs": 1}
        assert JobRuntime().get("name") == "theirs"
        assert str(hydra.version.getbase()) == "1.2"
