import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import crossnet
from crossnet.jobs import source
from crossnet.sweeps.gpus import free_gpu, gpu_count
from crossnet.training.callbacks import Reporting
from crossnet.training.plan import Plan


@pytest.fixture
def steps(monkeypatch):
    """The number of each step that is taken."""
    taken, end = [], Reporting.on_train_batch_end

    def record(self, *arguments):
        taken.append(self.module.progress.step + 1)
        end(self, *arguments)

    monkeypatch.setattr(Reporting, "on_train_batch_end", record)
    return taken


@pytest.fixture
def own(quick_words):
    return ["-m", *quick_words, "model=separated", "dataset=graphs", "hydra.sweep.dir=sweep"]


def test_finished_jobs_are_skipped_in_any_order_and_number(command, small, runs, steps):
    assert command(*small, "seed=0,1").status == 0
    steps.clear()
    assert command("seed=2,1,0,2", *small, "wandb.tags=[again]", "checkpoint.every_seconds=9").status == 0
    assert steps == [1, 2, 3, 4]
    assert runs().keys() == {0, 1, 2}


def test_another_setting_is_another_job(command, small, here):
    for ranked in (5, 6):
        assert command(*small, f"evaluation.ranked_links={ranked}").status == 0
    found = [crossnet.load(path).metrics["test/papers/ranked_links"] for path in here.glob("sweep/demo-*")]
    assert sorted(found) == [5, 6]


def test_other_data_is_trained_on_and_the_earlier_run_kept(command, own, here, ring, runs, results):
    ring(40).to_csv("links.csv", index=False)
    assert command(*own, "dataset.path=links.csv").status == 0
    before = results(runs()[0].path)
    ring(50).to_csv("links.csv", index=False)
    assert command(*own, "dataset.path=links.csv").status == 0
    assert len(runs()[0].embed()) == 50
    assert [results(path) for path in here.glob("sweep/replaced/*")] == [before]


def test_a_signal_stops_a_sweep_and_its_command_finishes_it(command, small, runs, steps, train, results):
    start = Reporting.on_train_batch_start

    def send(self, *arguments):
        if len(steps) == 6:
            signal.raise_signal(signal.SIGTERM)
        start(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reporting, "on_train_batch_start", send)
        stopped = command(*small, "seed=0,1,2")
    assert (stopped.status, runs().keys()) == (143, {0})
    assert stopped.err.endswith("hydra.sweep.dir=sweep\n")
    assert command(*small, "seed=1,2,0").status == 0
    assert steps == [1, 2, 3, 4] * 3
    assert results(runs()[1].path) == results(train(model="m12", seed=1))


@pytest.mark.parametrize(
    ("dataset", "models"),
    [
        ({"dataset": "demo", "dataset.people": 100}, ["m13", "m3"]),
        ({"dataset": "demo_triples", "dataset.people": 100}, ["bridge", "m12"]),
        ({"dataset": "demo_bipartite", "dataset.readers": 60}, ["tk", "mc"]),
    ],
)
def test_jobs_share_data_and_splits_and_leave_them_as_they_were(
    command, quick_words, solver_words, here, monkeypatch, results, dataset, models
):
    calls = []
    for name in ("read_study", "split_folds"):
        work = getattr(source, name)
        monkeypatch.setattr(source, name, lambda *given, n=name, w=work: calls.append(n) or w(*given))
    quick = solver_words if "tk" in models else quick_words
    words = [*quick, *(f"{key}={value}" for key, value in dataset.items())]
    assert command("-m", *words, f"model={','.join(models)}", "seed=0,1", "hydra.sweep.dir=sweep").status == 0
    assert calls == ["read_study", "split_folds", "split_folds"]
    assert command(*words, f"model={models[1]}", "seed=1", "hydra.run.dir=alone").status == 0
    (last,) = here.glob(f"sweep/*-{models[1]}-seed1-*")
    assert results(last) == results("alone")


def test_a_failure_is_named_recorded_and_forgotten_once_mended(command, own, here, ring, failures):
    ring().to_csv("there.csv", index=False)
    words = [*own, "dataset.path=late.csv,there.csv,never.csv"]
    result = command(*words)
    assert result.status == 1
    assert result.err.endswith("2 of 3 jobs failed: dataset.path=late.csv; dataset.path=never.csv\n")
    (late,) = (each for each in failures() if "late.csv" in each["error"])
    assert late.keys() == {"error", "overrides", "config"}
    assert "dataset.path='late.csv'" in late["overrides"]
    assert late["config"]["dataset"]["path"] == str(here / "late.csv")

    ring().to_csv("late.csv", index=False)
    assert command(*own, "dataset.path=late.csv,there.csv").status == 0  # the old failure is not this one's
    assert ["never.csv" in each["error"] for each in failures()] == [True]


def test_a_config_that_cannot_be_read_is_recorded_as_null(command, small, failures, monkeypatch):
    words = [*small, "dataset.seed=${oc.env:A_SEED}"]
    assert command(*words).status == 1
    assert [each["config"] for each in failures()] == [None]
    monkeypatch.setenv("A_SEED", "3")
    assert command(*words).status == 0
    assert not failures()


def test_a_bug_in_one_job_spares_the_rest(command, small, failures, runs, monkeypatch):
    def of(config, of=Plan.of):
        if config["seed"] == 0:
            raise ValueError("two\nlines")
        return of(config)

    monkeypatch.setattr(Plan, "of", of)
    result = command(*small, "seed=0,1", "hydra.sweeper.max_batch_size=1")
    assert (result.status, runs().keys()) == (1, {1})
    assert "Traceback" in result.err
    assert [each["error"] for each in failures()] == [r"ValueError('two\nlines')"]


def test_folders_may_be_named_by_hydra(command, quick_words):
    words = ["dataset.people=100", "model=m5", "hydra.sweep.dir=a/${now:%Y}", "hydra.sweep.subdir=s${seed}"]
    assert command("-m", *quick_words, *words, "seed=3").status == 0
    (path,) = Path("a").glob("*/*/run.json")
    assert path.parts[1].isdigit() and path.parts[2] == "s3"


def test_a_job_waits_for_a_gpu_of_its_own(tmp_path):
    def third_job():
        with free_gpu(2, tmp_path) as gpu:
            return gpu

    with ThreadPoolExecutor(1) as pool, free_gpu(2, tmp_path) as first:
        with free_gpu(2, tmp_path) as second:
            third = pool.submit(third_job)
            with pytest.raises(TimeoutError):
                third.result(0.1)
        assert (first, second, third.result()) == (0, 1, 1)


def test_no_gpu_is_handed_out_against_the_users_choice(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    trainers = [{"accelerator": "auto"}, {"accelerator": "cpu"}, {"accelerator": "auto", "devices": [1]}]
    assert list(map(gpu_count, trainers)) == [2, 0, 0]


def test_joblib_hands_a_job_its_gpu_and_records_none(command, small, runs, monkeypatch):
    """With a pretended count of GPUs; the job itself trains on the CPU."""
    plans, of = [], Plan.of
    monkeypatch.setattr(Plan, "of", lambda config: plans.append(of(config)) or plans[-1])
    monkeypatch.setattr("crossnet.sweeps.job.gpu_count", lambda trainer: 2)
    assert command(*small, "hydra/launcher=joblib", "hydra.launcher.n_jobs=1").status == 0
    assert plans[0].trainer["devices"] == [0]
    assert "devices" not in runs()[0].config["trainer"]
