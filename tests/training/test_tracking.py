import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import pytest
import wandb
import yaml
from wandb.proto.wandb_internal_pb2 import Record

import crossnet
from crossnet.jobs.tracking import Tracker

ROOT = Path(__file__).parents[2]
BLOCK, HEADER = 32768, 7


def records(folder):
    """An offline run's file: a header, then a LevelDB log of protobufs."""
    (file,) = folder.glob("wandb/offline-run-*/*.wandb")
    content, place, pending, found = file.read_bytes(), HEADER, b"", []
    while place + HEADER <= len(content):
        if (room := BLOCK - place % BLOCK) < HEADER:
            place += room
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pending += content[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (1, 4):  # a whole record, or the last part of one
            found.append(Record.FromString(pending))
            pending = b""
    return found


def of_kind(folder, kind):
    return [getattr(record, kind) for record in records(folder) if record.HasField(kind)]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture(autouse=True)
def own_home(here, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_", "NETRC"))]:
        monkeypatch.delenv(name)
    with socket.socket() as closed:  # bound but not listening, so nothing else can answer there
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("HOME", str(here))
        wandb.teardown()
        yield
        wandb.teardown()


@pytest.fixture
def server(own_home, wandb_server, monkeypatch):
    monkeypatch.setenv("WANDB_BASE_URL", wandb_server.url)
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    yield wandb_server
    with suppress(ConnectionError):  # where the test killed the service
        wandb.teardown()


def test_each_job_of_a_sweep_is_a_run(command, quick_words, here):
    words = ["dataset.people=100", "wandb.mode=offline", "target=papers,none,grants", "hydra.sweep.dir=trial"]
    assert command("-m", *quick_words, *words, "model=m5", "wandb.tags=[mine]").status == 1
    wandb.teardown()
    folders = sorted(here.glob("trial/demo-*"), key=lambda folder: of_kind(folder, "run")[0].display_name)
    runs, targets = [of_kind(folder, "run")[0] for folder in folders], ["grants", "none", "papers"]
    assert [values(run.config.update)["target"] for run in runs] == targets
    assert [run.display_name for run in runs] == [f"demo m5 target={target} seed=0" for target in targets]
    assert [values(run.config.update)["variant"] for run in runs] == [f"demo m5 target={t}" for t in targets]
    assert {tuple(run.tags) for run in runs} == {("graphs", "demo", "m5", "mine")}
    assert len({run.run_id for run in runs}) == 3
    assert {run.run_group for run in runs} == {"trial"}
    assert [of_kind(folder, "exit")[0].exit_code for folder in folders] == [0, 1, 0]


def test_only_the_config_and_metrics_are_sent(command, quick_words, ring, here, server):
    (here / "secret/study").mkdir(parents=True)
    ring([f"private{i}" for i in range(40)]).to_csv("secret/study/links.csv", index=False)
    words = [
        "dataset=graphs",
        "model=separated",
        f"dataset.path={here}/secret/study/links.csv,{here}/secret/no.csv",
    ]
    assert command("-m", *quick_words, *words, "wandb.mode=online").status == 1
    assert "graphs separated dataset.path=links.csv seed=0" in server.text()
    for secret in ("private", "secret", f'"{socket.gethostname()}"', str(here), sys.executable):
        assert not re.findall(f".{{0,80}}{re.escape(secret)}.{{0,80}}", server.text())
    assert "Artifact" not in server.text()
    uploads = [name for each in server.calls("CreateRunFiles") for name in each["files"]]
    assert {name.partition("/")[0] for name in uploads} == {"config.yaml", "wandb-summary.json", "media"}


def test_the_summary_and_table_hold_the_kept_checkpoint(train, server):
    settings = {"stopping.patience": 2, "trainer.max_steps": 500, "evaluation.baselines": True}
    run = train(model="m13", wandb={"mode": "online"}, **settings)
    summary = server.streamed("wandb-summary.json")[-1]
    assert summary.items() >= run.metrics.items()
    *_, last = (row for row in server.streamed("wandb-history.jsonl") if "valid/overall/auc" in row)
    assert summary["valid/overall/auc"] != pytest.approx(last["valid/overall/auc"])
    assert not [key for key in summary if key.startswith("loss/")]
    (file,) = run.path.glob(f"wandb/*/files/{summary['results']['path']}")
    table = json.loads(file.read_text())
    auc = {tuple(row[:3]): row[table["columns"].index("auc")] for row in table["data"]}
    assert auc["test", "grants", "m13"] == run.metrics["test/grants/auc"]
    assert auc["test", "papers", "paths"] == run.metrics["baselines/paths/test/papers/auc"]


def test_each_curve_has_its_stages_step_axis(train, here):
    network = train(model="m13", refit=True, wandb={"mode": "offline"})
    table = {"dataset": "demo_bipartite", "dataset.readers": 60, "split.folds": 2, "wandb.mode": "offline"}
    solver = crossnet.train(model="tk", trainer={"max_steps": 1}, **table)
    wandb.teardown()
    found = {}
    for folder in (network.path, solver.path):
        axes = {each.glob_name: each.step_metric for each in of_kind(folder, "metric") if each.glob_name}
        for row in (values(each.item) for each in of_kind(folder, "history")):
            for key in (key for key in row if not key.startswith("_") and not key.endswith("step")):
                (axis,) = (axis for pattern, axis in axes.items() if fnmatch(key, pattern))
                found.setdefault((key, axis), []).append(row[axis])
    assert found["loss/links/papers", "step"] == found["loss/anchors/papers--grants", "step"] == [1, 2, 3, 4]
    assert found["valid/overall/auc", "step"] == [2, 4]
    assert found["refit/loss/total", "refit/step"][0] == 1
    assert found["fold2/valid/overall/merit", "fold2/step"] == [1]


def test_a_requested_artifact_is_a_run_that_answers(train, ring, here, monkeypatch):
    wandb.teardown()
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(name, str(here / "home"))
    ring().to_csv("links.csv", index=False)
    run = train("links.csv", wandb={"mode": "offline", "artifact": True})
    wandb.teardown()
    (model,) = (each for each in of_kind(run.path, "artifact") if each.type == "model")
    (here / "copy/scorers").mkdir(parents=True)
    for entry in model.manifest.contents:
        assert run.path in Path(entry.local_path).parents
        shutil.copy(entry.local_path, here / "copy" / entry.path)
    assert not [file for file in here.glob("home/**/*") if file.is_file() and file.suffix != ".log"]
    assert crossnet.predict("copy").equals(run.predict())
    assert crossnet.load("copy").config["dataset"]["path"] == "links.csv"


@pytest.mark.parametrize("step", [1, 4], ids=["mid-run", "at the finish"])
@pytest.mark.parametrize("part", ["server", "service"])
def test_an_outage_costs_no_run(command, quick_words, server, monkeypatch, part, step):
    monkeypatch.setattr("crossnet.jobs.tracking.FINISH_SECONDS", 0.5)
    log = Tracker.log

    def log_then_fail(self, stage, now, values):
        log(self, stage, now, values)
        if now == step and part == "server":
            server.down = True
        elif now == step:  # the process that wandb started for this test
            wandb.setup().assert_service()._proc._process.kill()

    monkeypatch.setattr(Tracker, "log", log_then_fail)
    result = command(*quick_words, "dataset.people=100", "wandb.mode=online", "hydra.run.dir=run")
    assert result.status == 0
    assert result.err.count("the run is unharmed") == 1
    assert crossnet.load("run").metrics["train/steps"] == 4


def test_a_service_that_cannot_start_costs_no_run(train, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_SERVICE", "3-1-unix-/no/such/socket")
    assert train(wandb={"mode": "offline"}).metrics["train/steps"] == 4
    assert "not recorded" in capsys.readouterr().err


def test_a_sweep_agent_drives_the_command_line(quick_words, here, server, monkeypatch):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/tracking.md").read_text("utf-8"), re.DOTALL)
    server.sweep = yaml.safe_load(example)
    server.sweep["command"] += [*quick_words, "wandb.mode=auto", "dataset=demo", "dataset.people=100"]
    trial = {"model": {"value": "m13"}, "loss.beta": {"value": 0.25}}
    assert trial.keys() == server.sweep["parameters"].keys()
    server.commands = [{"type": "run", "run_id": "trial1", "program": "", "args": trial}]
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    agent = [sys.executable, "-m", "wandb", "agent", "--count", "1", "us/theirs/sweep1"]
    subprocess.run(agent, check=True, timeout=300)
    (run,) = map(crossnet.load, here.glob("outputs/*"))
    assert (run.config["model"], run.config["loss"]["beta"]) == ("m13", 0.25)
    started = server.calls("UpsertBucket")[0]
    assert (started["name"], started["project"], started["sweep"]) == ("trial1", "theirs", "sweep1")
    metric = server.sweep["metric"]["name"]
    assert server.streamed("wandb-summary.json")[-1][metric] == run.metrics[metric]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("graphs", ["dataset.people=100", "model=m13"]),
        ("triples", ["dataset=demo_triples", "dataset.people=100", "model=m13"]),
        ("bipartite", ["dataset=bipartite", "dataset.path=links.csv", "dataset.values=ratings", "model=mc"]),
    ],
)
def test_the_workspace_shows_what_a_run_logs(command, quick_words, solver_words, here, server, kind, data):
    rows = (f"u{i},m{j},{1 + (i % 3) * (j % 3)}" for i in range(12) for j in range(12))
    (here / "links.csv").write_text("\n".join(["left,right,value", *rows]))
    words = solver_words if kind == "bipartite" else quick_words
    assert command(*words, *data, "wandb.mode=online").status == 0
    result = command("workspace", "entity=us", f"kind={kind}")
    assert result.status == 0, result.err
    assert "/us/crossnet?nw=" in result.out
    (view,) = server.calls("UpsertView2")
    sections = json.loads(view["spec"])["section"]["panelBankConfig"]["sections"]
    panels = [panel["config"] for section in sections for panel in section["panels"]]
    rows = [server.streamed("wandb-summary.json")[-1], *server.streamed("wandb-history.jsonl")]
    logged = {key for row in rows for key in row}
    shown = {key.removeprefix("summary:") for panel in panels for key in panel.get("metrics", [])}
    assert shown and shown <= logged
    assert panels[0]["metrics"][0].endswith("/map" if kind == "bipartite" else "/mrr")
    patterns = [panel["metricRegex"] for panel in panels if "metricRegex" in panel]
    assert patterns and all(any(re.search(pattern, key) for key in logged) for pattern in patterns)


def test_a_workspace_needs_a_login(command):
    result = command("workspace", "entity=us")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "wandb login" in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_without_a_login_gets_no_prompt(quick_words, here):
    ours, theirs = os.openpty()
    words = [*quick_words, "dataset.people=100", "wandb.mode=online", "hydra.run.dir=run"]
    process = [sys.executable, "-m", "crossnet", *words]
    subprocess.run(process, stdin=theirs, stdout=subprocess.DEVNULL, stderr=theirs, check=True, timeout=120)
    assert b"not logged in" in os.read(ours, 10000)
    assert list(here.glob("run/wandb/offline-run-*"))
    os.close(ours)
    os.close(theirs)


def test_an_unreachable_server_means_offline(command, quick_words, here, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr("crossnet.jobs.tracking.START_SECONDS", 1)
    result = command(*quick_words, "dataset.people=100", "wandb.mode=auto", "hydra.run.dir=run")
    assert result.status == 0
    assert "recorded offline" in result.err
    assert len(list(here.glob("run/wandb/offline-run-*"))) == 1
    assert crossnet.load("run").metrics["train/steps"] == 4


def test_the_callers_run_is_left_alone(train, here, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "callers")
    with wandb.init(mode="offline", dir=here, config={"mine": 1}) as callers:
        train(wandb={"mode": "auto"})
        assert wandb.run is callers
        assert dict(callers.config) == {"mine": 1}
        wandb.log({"later": 2})
    wandb.teardown()
    (logged,) = (values(each.item) for each in of_kind(here, "history"))
    assert logged["later"] == 2


def test_the_names_of_relations_are_never_sent(train, ring, server):
    triples = ring().set_axis(["head", "tail"], axis=1).assign(relation=["private/one", "private two"] * 60)
    run = train(triples, wandb={"mode": "online"}, evaluation={"baselines": True})
    assert [key for key in run.metrics if "private" in key]
    assert "test/overall/mrr" in server.text() and "private" not in server.text()
