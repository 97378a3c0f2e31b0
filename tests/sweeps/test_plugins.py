"""Hydra's launchers and its Optuna sweeper, really run."""

import json
import os
import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory

import joblib
import pytest
import yaml
from hydra.core.config_store import ConfigStore

import crossnet

# A data set that runs inside the job's process, and so can watch it or harm it.
PROBE = """
import os, signal, torch
from pathlib import Path
from crossnet.readers.sets.demo import demo
from crossnet.training.callbacks import Reporting

def threads(people, anchors, seed):
    Path(f"threads-{os.getpid()}").write_text(str(torch.get_num_threads()))
    return demo(people)

def pre_empted(people, anchors, seed):
    if seed:
        os.kill(os.getpid(), signal.SIGKILL)
    def start(self, *given, start=Reporting.on_train_batch_start):
        step = self.module.progress.step + 1
        again = Path("steps").exists() and str(step) in Path("steps").read_text().split()
        with open("steps", "a") as file:
            print(step, file=file)
        if step == 2:  # Slurm's warning
            signal.raise_signal(signal.SIGTERM)
        if step == 3 and not again:  # on which Submitit requeues the job
            signal.raise_signal(signal.SIGUSR2)
        start(self, *given)
    Reporting.on_train_batch_start = start
    return demo(people)
"""
# Starts a cluster, runs the command on it, and stops it.
ON_RAY = """
import os, subprocess, sys, ray
cluster = ray.init(num_cpus=1, include_dashboard=False, object_store_memory=80_000_000, _temp_dir=sys.argv[1])
address = {"RAY_ADDRESS": cluster.address_info["gcs_address"]}
sys.exit(subprocess.run(sys.argv[2:], cwd="elsewhere", env=os.environ | address).returncode)
"""
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def probe(here, monkeypatch):
    (here / "probe.py").write_text(PROBE)
    monkeypatch.setenv("PYTHONPATH", str(here), prepend=os.pathsep)
    return lambda name: f"dataset._target_=probe.{name}"


def in_new_process(*words, under=()):
    command = [*under, sys.executable, "-m", "crossnet", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_joblib_divides_the_threads_and_names_a_failure(small, probe, here, runs, failures, monkeypatch):
    for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(name)
    words = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", probe("threads"), "seed=0,-1,1"]
    result = in_new_process(*small, *words)
    assert result.returncode == 1
    assert result.stderr.endswith("1 of 3 jobs failed: seed=-1\n")
    assert runs().keys() == {0, 1}
    assert [each["config"]["seed"] for each in failures()] == [-1]
    assert max(int(file.read_text()) for file in here.glob("threads-*")) <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_submitit_resumes_a_pre_empted_job_and_names_a_killed_one(
    command, small, probe, here, runs, failures, train, results, monkeypatch
):
    monkeypatch.setattr("submitit.Job._results_timeout_s", 1)
    result = command(*small, "hydra/launcher=submitit_local", probe("pre_empted"), "dataset.seed=0,1")
    assert "Requeued job" in "".join(file.read_text() for file in here.glob("sweep/.submitit/*/*.out"))
    assert (here / "steps").read_text().split() == ["1", "2", "3", "3", "4"]
    assert results(runs()[0].path) == results(train(model="m12"))
    assert result.status == 1
    assert "1 of 2 jobs failed: dataset.seed=1," in result.err.splitlines()[-1]
    assert ["killed" in each["error"] for each in failures()] == [True]


def test_slurm_gets_a_job_that_may_be_requeued(command):
    launcher = yaml.safe_load(command("hydra/launcher=submitit_slurm", "--cfg", "hydra").out)["hydra"][
        "launcher"
    ]
    assert launcher["_target_"].endswith("SlurmLauncher") and launcher["max_num_timeout"] > 0


def test_ray_runs_jobs_on_a_cluster(small, here, runs, failures, monkeypatch):
    """Ray asks cloud metadata addresses about its machine, so it is started only where it can reach none."""
    if (
        not shutil.which("unshare")
        or subprocess.run([*LOOPBACK_ONLY, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs a network namespace")
    (here / "ray_bootstrap_config.yaml").write_text("{}")
    (here / "elsewhere").mkdir()
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with TemporaryDirectory(ignore_cleanup_errors=True) as sockets:  # whose paths must be short
        words = [*small, "hydra/launcher=ray", "seed=-1,0,1", "hydra.sweep.dir=../sweep"]
        result = in_new_process(*words, under=[*LOOPBACK_ONLY, sys.executable, "-c", ON_RAY, sockets])
    assert "crossnet: 1 of 3 jobs failed: seed=-1\n" in result.stderr
    assert (result.returncode, runs().keys(), len(failures())) == (1, {0, 1}, 1)


def test_optuna_finds_the_best_on_validation_despite_failures(command, small, here, failures):
    words = [*small, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "loss.beta=interval(0,1.5)"]
    result = command(*words)
    files = {file: file.read_bytes() for file in here.glob("sweep/*/metrics.json")}
    assert result.status == 1
    assert f"{len(failures())} of 6 jobs failed: loss.beta=1." in result.err
    values = [json.loads(text)["valid/overall/auc"] for text in files.values()]
    best = yaml.safe_load((here / "sweep/optimization_results.yaml").read_text())
    assert best["best_value"] == max(values) > min(values)
    assert command(*words).err.count("finished already") == len(files) == 6 - len(failures())


def test_optuna_lowers_rmse(command, solver_words, here):
    rows = (f"u{i},m{j},{1 + (i % 3) * (j % 3)}" for i in range(12) for j in range(12))
    (here / "links.csv").write_text("\n".join(["left,right,value", *rows]))
    words = ["dataset=bipartite", "dataset.path=links.csv", "model=mc", "stopping.metric=rmse"]
    words += ["dataset.values=ratings"]
    words += ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "method.penalty=interval(0.01,1)"]
    assert command(*solver_words, *words, "trainer.max_steps=1", "hydra.sweep.dir=sweep").status == 0
    values = [
        json.loads(file.read_text())["valid/overall/rmse"] for file in here.glob("sweep/*/metrics.json")
    ]
    best = yaml.safe_load((here / "sweep/optimization_results.yaml").read_text())
    assert -best["best_value"] == min(values) < max(values)


@pytest.mark.parametrize(("protocol", "metric"), [("strict", "mrr"), ("paper", "auc")])
def test_optuna_has_one_objective_whatever_its_jobs_stop_on(command, small, here, protocol, metric):
    words = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "stopping.metric=choice(ap,mrr,auc)"]
    assert command(*small, *words, f"evaluation.protocol={protocol}").status == 0
    runs = [crossnet.load(file.parent) for file in here.glob("sweep/*/run.json")]
    assert len({run.config["stopping"]["metric"] for run in runs}) > 1
    best = yaml.safe_load((here / "sweep/optimization_results.yaml").read_text())
    assert best["best_value"] == max(run.metrics[f"valid/overall/{metric}"] for run in runs)


def test_optuna_needs_validation(command, small):
    result = command(*small, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "split.valid=0")
    assert result.status == 1
    assert "Optuna needs valid/overall/auc" in result.err


def test_a_missing_plugin_names_its_extra(command, monkeypatch):
    command("--cfg", "job")  # so that Hydra has looked for its plugins
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "joblib.yaml")
    result = command("hydra/launcher=joblib")
    assert result.err == "crossnet: hydra/launcher=joblib needs an extra: pip install 'crossnet[joblib]'\n"
