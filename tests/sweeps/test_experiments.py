import json
import math

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

from crossnet.config.compose import compose_overrides
from crossnet.config.keys import choices
from crossnet.config.unused import refuse_unused
from crossnet.training.plan import Plan

JOBS = {"table1": 150, "table2": 54, "beta": 30, "alpha": 27, "time": 21, "width": 72}
JOBS |= {"products": 48, "baselines": 24, "anchor_share": 50, "target_sparsity": 50}
JOBS |= {"backtest_vispubs": 162, "backtest_mathoverflow": 54}
SMALLER = dict.fromkeys(["products", "baselines"], "dataset.readers=60")


def grid(command, *words):
    """Each of the experiment's settings, as the words that it may be."""
    shown = yaml.safe_load(command(*words, "--cfg", "hydra").out)
    lines = [f"{key}={values}" for key, values in shown["hydra"]["sweeper"]["params"].items()]
    return {
        each.key_or_group: [f"{each.key_or_group}={value}" for value in each.sweep_string_iterator()]
        if each.is_sweep_override()
        else [each.input_line]
        for each in OverridesParser.create().parse_overrides(lines)
    }


def test_help_lists_them_all(command):
    assert set(choices("experiment")) == set(JOBS) <= set(command("--help").out.split())


@pytest.mark.parametrize("name", JOBS)
def test_an_experiments_first_and_last_jobs_are_accepted(command, name):
    settings = grid(command, f"experiment={name}")
    assert math.prod(map(len, settings.values())) == JOBS[name]
    for end in (0, -1):
        config = compose_overrides([f"experiment={name}", *(words[end] for words in settings.values())])
        assert not config["dataset"]["name"].startswith("demo")
        refuse_unused(config)
        Plan.of(config)


@pytest.mark.parametrize("name", JOBS)
def test_a_quick_experiment_runs_on_generated_data(command, here, name):
    words = [f"experiment={name}", "quick=true"]
    settings = grid(command, *words)
    if name.startswith(("table2", "width", "backtest")):  # other tests train their other models
        settings["model"] = ["model=m11"]
        words += settings["model"]
    words += [
        "seed=0",
        "trainer.max_steps=1",
        "evaluation.baselines=false",
        "wandb.mode=disabled",
        SMALLER.get(name, "dataset.people=100"),
    ]
    result = command(*words)
    assert result.status == 0, result.err
    manifests = [json.loads(file.read_text()) for file in here.glob(f"outputs/quick_{name}/*/run.json")]
    assert len(manifests) == math.prod(len(words) for key, words in settings.items() if key != "seed")
    assert all(each["finished"] and "generated" in each["study"] for each in manifests)


def test_typed_settings_replace_an_experiments_and_its_folder_stays(command, here, quick_words):
    words = [
        "experiment=target_sparsity",
        *quick_words,
        "dataset=demo",
        "dataset.people=100",
        "target=papers",
    ]
    words += ["seed=7", "model=m5", "encoder=vgae", "split.keep_links=0.5"]
    assert "1 of 1 jobs" in command(*words).err
    assert "finished already" in command(*words).err
    (file,) = here.glob("outputs/target_sparsity/demo-m5+vgae-seed7-*/config.yaml")
    assert yaml.safe_load(file.read_text())["split"]["keep_links"] == {"papers": 0.5}
