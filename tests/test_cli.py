import os
import shlex
import subprocess
import sys

import pytest

import crossnet
from crossnet.config.keys import GROUPS, choices

NAMES = ["Zoë", "Smith, J", "1e3", "null", "a=b", "${x}", "007", "it's", "v1.2"]


def test_help_lists_the_verbs_and_choices(command):
    result = command("--help")
    assert result.status == 0
    verbs = ["predict", "embed", "evaluate", "inspect", "resume"]
    assert {*verbs, *(choice for group in GROUPS for choice in choices(group))} <= set(result.out.split())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("predcit", "Did you mean 'predict'"),
        ("--multirn", "Did you mean '--multirun'"),
        ("modle=m5", "Did you mean 'model'"),
        ("model=m14", "model: 'm14' is unknown"),
        ("model=m5,m6", "add -m"),
        ("seed=0,1", "add -m"),
        ("-m model=m5,m14", "'m14' is unknown"),
        ("-m sead=0,1", "Did you mean 'seed'"),
        ("experiment=tabel1", "Did you mean 'table1'"),
        ("experiment=beta,alpha", "one experiment"),
        ("experiment=beta quick=very", "true or false"),
        ("experiment=beta hydra.run.dir=run", "hydra.sweep.dir"),
        ("quick=true", "needs experiment="),
        ("hydra/launcher=slurm", "submitit_slurm"),
        ("split.keep_links=0.5", "needs target="),
        ("workspace entity=us kind=triple", "Did you mean 'triples'"),
        ("seed=-1", "seed:"),
        ("seed=${nothing}", "nothing"),
        ("seed=-1 hydra.run.dir=a/b/c", "seed:"),
        ("~seed", "seed:"),
        ("split=3", "split"),
        ("seed=1 oops", "expected key=value"),
        ("optimizer.lr=fast", "optimizer.lr:"),
        ("encoder.heads=2", "encoder=gat"),
        ("encoder._target_=no.Such", "cannot import"),
        ("trainer.max_step=3", "Did you mean 'max_steps'"),
        ("trainer.max_steps=0", "trainer.max_steps:"),
        ("trainer.precision=3", "trainer.precision:"),
        ("trainer.gradient_clip_val=big", "trainer:"),
        ("trainer.val_check_interval=5", "val_check_interval"),
        ("wandb.mode=on", "wandb.mode:"),
        ("wandb.mode=offline wandb.project=a/b", "wandb:"),
        ("target=paper", "Did you mean 'papers'"),
        ("loss.alpha.paper=2", "Did you mean 'papers'"),
        ("dataset=graphs", "dataset.path"),
        ("dataset=graphs dataset.path=nowhere", "nowhere"),
        ("regularizer=hard encoder.widths.papers=8", "width"),
        ("regularizer=soft split.keep_anchors=0", "anchors"),
        ("predict", "run="),
        ("resume run=nowhere", "not a run folder"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, here, words, expected):
    result = command(*words.split())
    assert result.status == 1
    (line,) = result.err.splitlines()
    assert expected in line
    assert not list(here.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_names_and_paths_are_taken_as_typed(command, quick_words, here, ring, name):
    for graph in (name, "other"):
        (here / name / graph).mkdir(parents=True)
        ring().to_csv(here / name / graph / "edges.csv", index=False)
    key = f'"{name}"' if "," in name else name
    words = ["dataset=graphs", f"dataset.path={name}", f"target={name}", f"loss.alpha={{{key}: 3, other: 1}}"]
    words.append(f"split.keep_links={{{key}:0.5}}" if "=" in name else f"split.keep_links.{name}=0.5")
    result = command(*quick_words, *words, "hydra.run.dir=run")
    assert result.status == 0, result.err
    config = crossnet.load("run").config
    assert config["dataset"]["path"] == str(here / name)
    assert config["target"] == name
    assert config["loss"]["alpha"] == {name: 3, "other": 1}
    assert config["split"]["keep_links"] == {name: 0.5}


def test_a_sweep_takes_names_as_typed(command, quick_words, here, ring):
    for graph in ("007", "Zoë"):
        (here / "Smith, J" / graph).mkdir(parents=True)
        ring().to_csv(here / "Smith, J" / graph / "edges.csv", index=False)
    words = ["dataset=graphs", "dataset.path=Smith, J", "target=007,Zoë", "loss.alpha.Zoë=1,2"]
    result = command("-m", *quick_words, *words, "hydra.sweep.dir=1e3")
    assert result.status == 0, result.err
    configs = [crossnet.load(file.parent).config for file in here.glob("1e3/*/run.json")]
    tried = sorted((config["target"], config["loss"]["alpha"]["Zoë"]) for config in configs)
    assert tried == [(target, alpha) for target in ("007", "Zoë") for alpha in (1, 2)]


@pytest.mark.parametrize("words", [[], ["hydra.run.dir=Zoë's run, a=b"]])
def test_the_printed_command_works(command, quick_words, here, words):
    out = command(*quick_words, "dataset.people=100", *words).out
    printed = shlex.split(out.partition("Next: crossnet")[2])
    assert command(*printed).status == 0
    assert (here / "suggestions.csv").read_text().startswith("source,target,score,rank")


def test_an_own_encoder(command, quick_words, here, monkeypatch, train):
    (here / "own_encoder.py").write_text(
        "from crossnet.models.encoders import GCN\n"
        "class Narrow(GCN):\n"
        "    def __init__(self, input_width: int, width: int, columns: int):\n"
        "        super().__init__(input_width, columns)\n"
    )
    (here / "own/encoder").mkdir(parents=True)
    (here / "own/encoder/narrow.yaml").write_text("_target_: own_encoder.Narrow\ncolumns: 5\n")
    monkeypatch.syspath_prepend(here)
    result = command(*quick_words, "--config-dir", "own", "encoder=narrow", "hydra.run.dir=run")
    assert result.status == 0, result.err
    assert "v4" in (columns := crossnet.embed("run", "papers").columns)
    assert "v5" not in columns
    columns = train(encoder={"_target_": "own_encoder.Narrow", "columns": 3}).embed("papers").columns
    assert [name for name in columns if name.startswith("v")] == ["v0", "v1", "v2"]


def test_training_makes_no_noise(here):
    words = ["trainer.max_steps=10", "dataset.people=100", "trainer.enable_progress_bar=false"]
    environment = {**os.environ, "HOME": str(here)}
    process = [sys.executable, "-m", "crossnet", *words, "hydra.run.dir=run"]
    result = subprocess.run(process, capture_output=True, text=True, check=True, env=environment)
    *notes, device = result.stderr.splitlines()
    assert notes == crossnet.load("run").notes and device.startswith("Training on ")
    assert "Test links" in result.stdout


def test_predict_imports_nothing_of_training(train):
    script = (
        "import sys; from crossnet.cli import run; assert run(sys.argv[1:]) == 0;"
        "assert not {'pytorch_lightning', 'wandb', 'hydra', 'dgl'} & {*sys.modules}"
    )
    words = ["predict", f"run={train().path}", "graph=papers"]
    subprocess.run([sys.executable, "-c", script, *words], check=True, stdout=subprocess.DEVNULL)


def test_help_does_not_wait_for_torch():
    script = "import sys; from crossnet.cli import run; assert run(['--help']) == 0;"
    script += "assert not {'torch', 'pandas', 'hydra'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_a_mistyped_setting_is_refused_without_loading_torch(here):
    script = "import sys; from crossnet.cli import run; assert run(sys.argv[1:]) == 1;"
    script += "assert 'torch' not in sys.modules"
    result = subprocess.run(
        [sys.executable, "-c", script, "batch.lniks=5"], check=True, capture_output=True, text=True
    )
    assert "Did you mean 'batch.links'" in result.stderr
