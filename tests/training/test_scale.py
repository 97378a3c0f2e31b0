"""Mini-batches, the memory check, and several processes."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import crossnet
from crossnet.ops.neighbours import sample_blocks
from crossnet.ops.propagate import Adjacency
from crossnet.training import memory, plan
from crossnet.training.optimizers import ROW_PACE, RowAdam

pytest.importorskip("dgl")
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
    task, batch, seen = fit.module.task, fit.data.batch, {}
    for name, decoder in task.decoders.items():
        decoder.register_forward_pre_hook(lambda _, arguments, name=name: seen.update({name: arguments}))
    task.losses(batch, task.names, {})["total"].backward()
    for name, whole in task.embed(replace(batch, sampling=None), task.names).items():
        vectors, graph = seen[name]
        assert len(vectors) < len(whole) and torch.allclose(vectors, whole[graph.nodes], atol=1e-5)
        links = set(map(tuple, batch.graphs[name].links.T.tolist()))
        assert set(map(tuple, graph.nodes[graph.links].T.tolist())) <= links
        assert task.inputs[name].table.weight.grad.is_sparse


def test_only_the_rows_of_a_sparse_gradient_move():
    table = torch.nn.Parameter(torch.zeros(3, 2))
    optimizer = RowAdam([table], lr=0.1, weight_decay=0.0, fused=True)
    table.grad = torch.sparse_coo_tensor([[1]], [[3.0, -3.0]], (3, 2), check_invariants=True)
    optimizer.step()
    assert torch.allclose(table, 0.1 * ROW_PACE * torch.tensor([[0.0, 0], [-1, 1], [0, 0]]))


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


def test_a_job_that_cannot_fit_is_refused_with_the_setting_to_change(command, quick_words, monkeypatch, here):
    monkeypatch.setattr(memory, "free_bytes", lambda _: 1.2e9)
    result = command("encoder.width=8192", *quick_words)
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


SPY = """
import json, os, sys
from crossnet import cli
from crossnet.models.task import LinkTask

steps, encode, export = [], LinkTask._encode, LinkTask.export

def spy_on_steps(task, graphs, names):
    if task.training:
        graph = next(iter(graphs.values()))
        steps.append((graph.targets if graph.nodes is None else graph.nodes[graph.links]).T.tolist())
    return encode(task, graphs, names)

def spy_on_weights(task, *arguments):
    seen = {"steps": steps, "weights": [float(each.double().sum()) for each in task.parameters()]}
    json.dump(seen, open(f"rank{os.environ['RANK']}.json", "w"))
    return export(task, *arguments)

LinkTask._encode, LinkTask.export = spy_on_steps, spy_on_weights
sys.exit(cli.run(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    "data", [["batch.links=64", "refit=true"], ["dataset=demo_triples"]], ids=["graphs", "triples"]
)
def test_two_processes_divide_the_work_and_one_writes(here, fit_of, data):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (here / "spy.py").write_text(SPY)
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    words = [
        "trainer.strategy=ddp",
        "trainer.accelerator=cpu",
        "trainer.max_steps=30",
        "dataset.people=150",
        *data,
    ]
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    result = subprocess.run(
        [sys.executable, *launcher, "spy.py", *words],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    first, second = (json.loads((here / f"rank{rank}.json").read_text()) for rank in range(2))
    assert first["weights"] == second["weights"] and first["steps"][0] != second["steps"][0]
    alone = fit_of(**{"dataset.people": 150}, dataset="demo_triples").data.batch.graphs["en"].per_step
    assert len(first["steps"][0]) == (32 if "refit=true" in data else -(-alone // 2))
    (folder,) = (here / "outputs").iterdir()
    assert result.stdout.count("Test links") == 1 == len(list(folder.glob("wandb/offline-run-*")))
    run = crossnet.load(folder)
    assert run.evaluate()["test/overall/mrr"] == pytest.approx(run.metrics["test/overall/mrr"])
    assert run.metrics["test/overall/mrr"] > 0.15


def test_many_held_out_links_are_sampled_and_the_summary_says_so(command, quick_words):
    result = command("dataset.people=300", "evaluation.scored_links=20", "hydra.run.dir=run", *quick_words)
    metrics = crossnet.load("run").metrics
    assert metrics["test/papers/links"] > metrics["test/papers/scored_links"] == 20
    assert "a sample of 20 scored" in result.out
