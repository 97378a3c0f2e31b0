import copy
import gc
import os
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet import cli
from crossnet.config.compose import compose_overrides
from crossnet.config.keys import GROUPS

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
# Resolved now, because tests change the working folder.
REAL_DATA = Path(os.environ["CROSSNET_DATA"]).resolve() if os.environ.get("CROSSNET_DATA") else None
# Each full search for cycles walks the libraries' million objects, so searches are made rare.
GC_THRESHOLD = 100_000
gc.set_threshold(GC_THRESHOLD)


def pytest_collection_finish():
    """What the test modules imported stays to the end, and need not be searched for cycles."""
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # or Triton would list its objects as leaks


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """Answers leave their digests in the cache folder, which must not be the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def rare_searches_in_new_processes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(f"import gc\ngc.set_threshold({GC_THRESHOLD})\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def remembered_presets():
    """Hydra composes each choice of groups once. A test of composing itself takes `fresh_presets`."""
    remembered = cache(lambda *overrides: compose_overrides(list(overrides)))

    def composed(overrides):
        if all(each.partition("=")[0] in GROUPS for each in overrides):
            return copy.deepcopy(remembered(*overrides))
        return compose_overrides(overrides)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossnet.config.compose.compose_overrides", composed)
        yield


@pytest.fixture
def fresh_presets(monkeypatch):
    monkeypatch.setattr("crossnet.config.compose.compose_overrides", compose_overrides)


@pytest.fixture
def real_data(monkeypatch):
    """The folder of public data sets; the test is skipped without one."""
    if REAL_DATA is None:
        pytest.skip("set CROSSNET_DATA to run tests on real data")
    monkeypatch.setenv("CROSSNET_DATA", str(REAL_DATA))
    return REAL_DATA


QUICK = {"trainer.max_steps": 4, "trainer.enable_progress_bar": False, "wandb.mode": "disabled"}
QUICK |= {"trainer.accelerator": "cpu", "trainer.check_val_every_n_epoch": 2, "evaluation.baselines": False}
QUICK |= {"refit": False}
EPOCHS = "trainer.check_val_every_n_epoch"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def quick_words():
    """Settings for a few silent steps."""
    return [f"{key}={value}" for key, value in QUICK.items()]


@pytest.fixture(scope="session")
def solver_words():
    """The same for a solver, which refuses the settings of networks."""
    return [f"{key}={value}" for key, value in QUICK.items() if key != EPOCHS]


@pytest.fixture
def command(here, capsys):
    """Runs a command line in this process."""

    def run(*words):
        capsys.readouterr()
        status = cli.run(list(map(str, words)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """`crossnet.train` for a few silent steps, by default on a small demo."""

    def run(data=None, out=None, **settings):
        small = {"dataset.people": 100} if data is None and "dataset.readers" not in settings else {}
        is_table = getattr(data, "kind", None) == "bipartite" or "bipartite" in str(settings.get("dataset"))
        solves = is_table and settings.get("model", "top") in ("top", "tk", "mc", "grmc")
        quick = {key: value for key, value in QUICK.items() if not (solves and key == EPOCHS)}
        return crossnet.train(data, out=out or tmp_path_factory.mktemp("run"), **quick | small | settings)

    return run


@pytest.fixture(scope="session")
def ring():
    """Links from each node to the next three."""

    def links(nodes=40):
        ids = np.array([f"n{i}" for i in range(nodes)] if isinstance(nodes, int) else nodes, object)
        targets = np.concatenate([np.roll(ids, -step) for step in (1, 2, 3)])
        return pd.DataFrame({"source": np.tile(ids, 3), "target": targets})

    return links


@pytest.fixture(scope="session")
def results():
    """All that a run computed, in a form that is equal only if every bit is."""

    def read(path):
        run = crossnet.load(path)
        metrics = {key: value for key, value in run.metrics.items() if not key.startswith("time/")}
        curves = (run.path / "curves.json").read_text()
        return metrics, {graph: run.embed(graph).to_csv() for graph in run.graphs}, curves

    return read
