"""Mini-batches, the memory check, and several processes."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.functional import embedding

import crossnet
from crossnet.ops import memory
from crossnet.ops.neighbours import sample_blocks
from crossnet.ops.propagate import Adjacency
from crossnet.runs.folder import RunFolder
from crossnet.training import plan
from crossnet.training.fit import Fit
from crossnet.training.memory import FIXED
from crossnet.training.optimizers import ROW_PACE, RowAdam, clip_gradients

SAMPLED = {"batch.sample": True, "batch.links": 128}


def test_a_sampled_block_is_the_adjacency_on_average():
    pairs = np.argwhere(np.triu(np.random.default_rng(0).random((12, 12)) < 0.5, 1))
    adjacency, nodes = (
        Adjacency.normalised(pairs, np.arange(1.0, len(pairs) + 1), 12),
        torch.tensor([1, 4, 9]),
    )
    torch.manual_seed(0)
    draws = [sample_blocks(adjacency, nodes, [3])[0] for _ in range(600)]
    mean = sum(block @ torch.eye(12)[block.sources] for block in draws) / len(draws)
    assert torch.allclose(mean, (adjacency @ torch.eye(12))[nodes], atol=0.03)
    assert max(len(block.weights) for block in draws) <= 4 * len(nodes)


@pytest.mark.parametrize("settings", [{"model": "m12"}, {"model": "bridge", "decoder": "dot"}], ids=str)
def test_with_every_neighbour_a_mini_batch_has_the_vectors_of_the_whole_graph(fit_of, settings):
    fit = fit_of(**settings, **{"batch.sample": True, "batch.links": 5, "batch.neighbours": 999})
    model, batch, seen = fit.model, fit.phase(0)[1].draw(0), {}
    for name, decoder in model.decoders.items():
        decoder.loss = lambda *given, name=name, loss=decoder.loss: seen.update({name: given}) or loss(*given)
    model.losses(batch, {})["total"].backward()
    for name, whole in model.embed(model.names).items():
        vectors, drawn = seen[name]
        nodes = drawn.graph.nodes
        assert len(vectors) < len(whole) and torch.allclose(vectors, whole[nodes], atol=1e-5)
        links = set(map(tuple, model.data.graphs[name].links.T.tolist()))
        assert set(map(tuple, nodes[drawn.links].T.tolist())) <= links
        assert model.inputs[name].table.weight.grad.is_sparse


def test_only_the_rows_of_a_sparse_gradient_move():
    table = torch.nn.Parameter(torch.zeros(3, 2))
    optimizer = RowAdam([{"params": [table], "lr": 0.1, "weight_decay": 0.0}])
    table.grad = torch.sparse_coo_tensor([[1]], [[3.0, -3.0]], (3, 2), check_invariants=True)
    optimizer.step()
    assert torch.allclose(table, 0.1 * ROW_PACE * torch.tensor([[0.0, 0], [-1, 1], [0, 0]]))


def test_decay_shrinks_each_touched_row_once():
    table = torch.nn.Parameter(torch.ones(3, 1))
    (0 * embedding(torch.tensor([1, 1]), table, sparse=True)).sum().backward()
    RowAdam([{"params": [table], "lr": 0.1, "weight_decay": 2.0}]).step()
    assert table.flatten().tolist() == pytest.approx([1, 0.8, 1])


def test_an_overflow_in_half_precision_skips_the_step_of_a_sparse_table():
    table, scaler = torch.nn.Parameter(torch.ones(3, 1)), torch.amp.GradScaler("cpu", init_scale=2**16)
    optimizer, rows = RowAdam([{"params": [table], "lr": 0.1, "weight_decay": 0.0}]), []
    for _ in range(2):  # the first overflows, and halves the scale
        optimizer.zero_grad()
        scaler.scale(embedding(torch.tensor([1]), table, sparse=True).half().float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        rows.append(table[1].item())
    assert rows == pytest.approx([1, 1 - 0.1 * ROW_PACE]) and optimizer.state[table]["sum"][1] == 1


@pytest.mark.parametrize("clip", [torch.nn.utils.clip_grad_norm_, torch.nn.utils.clip_grad_value_])
def test_sparse_gradients_are_clipped_as_torch_clips_dense_ones(clip):
    ours, theirs = ([torch.nn.Parameter(torch.ones(shape)) for shape in ((4, 2), 2, 1)] for _ in range(2))
    for (table, scale, _), sparse in ((ours, True), (theirs, False)):
        (embedding(torch.tensor([1, 3, 1]), table, sparse=sparse) * scale).sum().backward()
    clip_gradients(ours, 1.5, by_value=clip is torch.nn.utils.clip_grad_value_)
    clip(theirs, 1.5)
    assert ours[0].grad.is_sparse
    torch.testing.assert_close([ours[0].grad.to_dense(), ours[1].grad], [theirs[0].grad, theirs[1].grad])


@pytest.mark.parametrize("sample", [True, False])
def test_clipping_works_in_mixed_precision(train, sample):
    settings = {"model": "m12", "batch.sample": sample, "trainer.precision": "bf16-mixed"}
    free, held = (
        train(**settings, **{"trainer.gradient_clip_val": limit}).metrics["test/overall/auc"]
        for limit in (0, 1e-20)
    )
    assert free > held


def test_the_smallest_mini_batch_still_has_an_anchor(fit_of):
    fit = fit_of(model="m12", **{"batch.sample": True, "batch.links": 1})
    module, data = fit.phase(0)
    assert module.training_step(data.draw(0), 0).isfinite()


@pytest.mark.parametrize("model", ["bridge", "vgae", "m3", "m13"])
def test_mini_batches_learn(train, model):
    run = train(model=model, target="papers", **SAMPLED, **{"dataset.people": 240, "trainer.max_steps": 60})
    assert run.metrics["test/papers/auc"] > 0.85


def test_large_graphs_switch_by_themselves_and_resume_exactly(train, results, monkeypatch):
    monkeypatch.setattr(plan, "WHOLE_SIZE", 50)
    settings = {
        "batch.links": 64,
        "regularizer": "reconstruct",
        "model": "bridge",
        "trainer.limit_val_batches": 0,
    }
    whole, short = (train(**settings, **{"trainer.max_steps": steps}) for steps in (6, 3))
    assert any("mini-batches of 64 links" in note for note in whole.notes)
    assert results(crossnet.resume(short, trainer={"max_steps": 6}).path) == results(whole.path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("batch.sample=true encoder=sage", "need encoder=gcn"),
        ("trainer.strategy=ddp", "torchrun"),
        ("trainer.devices=2", "torchrun"),
    ],
)
def test_what_cannot_work_is_refused(command, words, message):
    result = command(*words.split())
    assert result.status == 1 and message in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("seed=0", "torchrun started 2 processes; add trainer.strategy=ddp"),
        ("trainer.strategy=ddp trainer.devices=[1]", "CUDA_VISIBLE_DEVICES"),
        ("trainer.strategy=ddp", "start fewer processes"),
    ],
)
def test_what_cannot_work_under_torchrun_is_refused(command, monkeypatch, words, message):
    for name, value in {"RANK": 0, "WORLD_SIZE": 2, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 2}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(memory, "free_memory", lambda: 1.5 * FIXED)
    result = command("dataset.people=100", "trainer.accelerator=cpu", *words.split())
    assert result.status == 1 and message in result.err


def test_wide_weights_count_towards_memory_in_mini_batches_too(command, quick_words, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 1.2e9)
    result = command("encoder.width=8192", *quick_words)
    assert result.status == 1 and "1.2 GB is free; lower encoder.width" in result.err


def test_the_bases_of_an_rgcn_count_towards_its_memory(command, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 1e9)
    result = command("dataset=demo_triples", "model=m12", "encoder.bases=5000")
    assert result.status == 1 and "lower encoder.bases" in result.err


def test_a_failed_allocation_is_one_line(command, monkeypatch):
    monkeypatch.setattr(Fit, "__init__", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    result = command("dataset.people=100")
    assert result.status == 1 and result.err.startswith("crossnet: out of memory")


def test_a_job_that_cannot_fit_is_refused_with_the_setting_to_change(command, quick_words, monkeypatch, here):
    monkeypatch.setattr(memory, "free_memory", lambda: 1.2e9)
    result = command("inputs.table_width=16384", *quick_words)
    assert result.status == 1 and "1.2 GB is free; set batch.sample=true" in result.err
    assert not list(here.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_a_cap_on_the_process_counts():
    script = (
        "import psutil, resource, torch; from crossnet.ops.memory import free_bytes;"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8, -1));"
        "assert 0 < free_bytes(torch.device('cpu')) <= 10**8"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def in_two_processes(*words):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1 --master-port={port}"
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    command = [sys.executable, *torchrun.split(), *words]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


SPY = """
import json, os, sys
from crossnet import cli
from crossnet.models.model import LinkModel

steps, losses, export = [], LinkModel.losses, LinkModel.export

def spy_on_steps(model, batch, frozen):
    drawn = next(iter(batch.graphs.values()))
    steps.append((drawn.links if drawn.graph.nodes is None else drawn.graph.nodes[drawn.links]).T.tolist())
    return losses(model, batch, frozen)

def spy_on_weights(model, *arguments):
    seen = {"steps": steps, "weights": [float(each.double().sum()) for each in model.parameters()]}
    json.dump(seen, open(f"rank{os.environ['RANK']}.json", "w"))
    return export(model, *arguments)

LinkModel.losses, LinkModel.export = spy_on_steps, spy_on_weights
sys.exit(cli.run(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    "data", [["batch.links=64", "refit=true"], ["dataset=demo_triples"]], ids=["graphs", "triples"]
)
def test_two_processes_divide_the_work_and_one_writes(here, fit_of, data):
    words = ["trainer.strategy=ddp", "trainer.accelerator=cpu", "trainer.max_steps=30", "dataset.people=150"]
    (here / "spy.py").write_text(SPY)
    result = in_two_processes("spy.py", *words, *data)
    first, second = (json.loads((here / f"rank{rank}.json").read_text()) for rank in range(2))
    assert first["weights"] == second["weights"] and first["steps"][0] != second["steps"][0]
    _, one_process = fit_of(**{"dataset.people": 150}, dataset="demo_triples").phase(0)
    alone = one_process.draw(0).graphs["en"].links.shape[1]
    assert len(first["steps"][0]) == (32 if "refit=true" in data else -(-alone // 2))
    (folder,) = (here / "outputs").iterdir()
    assert result.stdout.count("Test links") == 1 == len(list(folder.glob("wandb/offline-run-*")))
    run = crossnet.load(folder)
    assert run.evaluate()["test/overall/mrr"] == pytest.approx(run.metrics["test/overall/mrr"])
    assert run.metrics["test/overall/mrr"] > 0.15
    if "refit=true" in data:
        assert RunFolder(folder).resume_command().startswith("torchrun")
        beaten = {
            f"valid/overall/{run.config['stopping']['metric']}": 0.0
        }  # or the earlier model may be kept
        (folder / "metrics.json").write_text(json.dumps(run.metrics | beaten))
        result = in_two_processes("-m", "crossnet", "resume", f"run={folder}", "trainer.max_steps=33")
        assert result.stdout.count("Test links") == 1 and crossnet.load(folder).metrics["train/steps"] == 33


def test_many_held_out_links_are_sampled_and_the_summary_says_so(command, quick_words):
    result = command("dataset.people=300", "evaluation.scored_links=20", "hydra.run.dir=run", *quick_words)
    metrics = crossnet.load("run").metrics
    assert metrics["test/papers/links"] > metrics["test/papers/scored_links"] == 20
    assert "a sample of 20 scored" in result.out
