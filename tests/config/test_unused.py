"""A setting that the model would never read is refused."""

import re
import shlex
from pathlib import Path

import pytest

from crossnet import CrossnetError
from crossnet.config.compose import compose_overrides
from crossnet.config.keys import choices
from crossnet.config.unused import refuse_unused
from crossnet.config.words import hydra_words, implies_sweep

SOLVER = "sharing=w2 encoder=sage decoder=ncn regularizer=soft strategy=pretrain_finetune encoder.width=8"
SOLVER += " inputs.table_width=8 loss.alpha=[1] optimizer.lr=1 batch.links=5 stopping.patience=1"
SOLVER += " trainer.precision=bf16-mixed trainer.check_val_every_n_epoch=1 trainer.strategy=ddp"
OWN = {"name": "own", "_target_": "mine.Part"}
UNUSED = {
    "dataset=demo_bipartite model=top": SOLVER,
    "model=m5": "loss.beta=0.1 loss.gamma=[1] batch.triples=5 batch.least_steps=1",
    "dataset=demo_triples": "sharing.gates=true batch.sample=true batch.links=5 batch.neighbours=1",
    "dataset=demo_triples model=m12": "batch.most_steps=1",
    "dataset=demo_bipartite model=m12": "evaluation.filter=train evaluation.scored_links=5 target=readers",
    "dataset=demo_bipartite": "evaluation.ranked_links=5 evaluation.ranked_valid_links=5",
    "dataset=demo_bipartite model=mc": "split.keep_anchors=0",
}


def typed(*words):
    return compose_overrides(hydra_words(list(words), sweep=False))


@pytest.mark.parametrize(("job", "word"), [(job, word) for job, it in UNUSED.items() for word in it.split()])
def test_it_is_named(job, word):
    with pytest.raises(CrossnetError, match=rf"^{word.partition('=')[0]}=.* is not used .*; leave it out$"):
        refuse_unused(typed(*job.split(), word))


@pytest.mark.parametrize(("job", "group"), [("model=m5", "feature"), ("dataset=demo_triples", "sampler")])
def test_so_is_the_users_own_part(job, group):
    with pytest.raises(CrossnetError, match=f"{group}=own is not used"):
        refuse_unused(typed(job) | {group: OWN})


def test_the_users_own_decoder_may_take_a_feature():
    refuse_unused(typed() | {"decoder": OWN, "feature": OWN})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=m5 loss.beta=0.1", "loss.beta=0.1 is not used without a regularizer"),
        ("dataset.people=60 encoder=rgcn", "encoder=rgcn is for knowledge graphs only"),
        ("dataset=demo_triples model=top", "is for bipartite data"),
        ("dataset=demo_bipartite model=m5 method=top", "is not used by method=top"),
        ("dataset.people=60 model=m5 trainer.max_step=1", "Did you mean 'max_steps'"),
        ("trainer.limit_val_batches=0.5", "trainer.limit_val_batches: it should be 0 or 1"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(command, here, words, message):
    result = command(*words.split())
    assert (result.status, result.err.count("\n")) == (1, 1) and message in result.err
    assert not list(here.iterdir())


def test_no_preset_or_data_set_is_refused():
    for word in (f"{group}={name}" for group in ("model", "dataset") for name in choices(group)):
        refuse_unused(typed(word))
    for model in ("top", "tk", "mc", "grmc", "bridge", "m4", "m13"):
        refuse_unused(typed("dataset=demo_bipartite", f"model={model}", "trainer.max_time={minutes:5}"))
    for model in ("single", "m4", "m13"):
        refuse_unused(typed("dataset=demo_triples", f"model={model}"))


def test_no_documented_command_is_refused():
    """Those of the `sh` blocks. The other blocks are run by the manual's own tests."""
    root = Path(__file__).parents[2]
    text = "\n".join(page.read_text("utf-8") for page in (root / "README.md", *root.glob("docs/*.md")))
    blocks = "\n".join(re.findall(r"^```sh\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)).replace("\\\n", " ")
    commands = [shlex.split(it, comments=True) for it in re.findall(r"crossnet (\S+=.*)", blocks)]
    single = [words for words in commands if not (implies_sweep(words) or any(it[0] == "-" for it in words))]
    assert single
    for words in single:
        refuse_unused(typed(*words))


def test_a_sweep_refuses_it_unless_it_varies_the_model(command, quick_words):
    words = ["-m", *quick_words, "dataset.people=60", "loss.beta=0.1"]
    assert "is not used" in command(*words, "model=m5", "seed=0,1").err
    assert command(*words, "model=m5,m7").status == 0
