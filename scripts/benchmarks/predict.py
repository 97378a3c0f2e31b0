"""Time `predict` on generated graphs: one node from the command line, and every node's top 10.

The top 10 is set beside the bare product of all node vectors, written chunk by chunk into one buffer.
"""

import subprocess
import sys
import tempfile
from statistics import median

from common import in_new_process, markdown, peak_gb, timed

import crossnet


def train(model, nodes, folder):
    trainer = {"max_steps": 20, "enable_progress_bar": False}
    evaluation = {"baselines": False, "ranked_links": 100, "ranked_valid_links": 100}
    dataset = {"people": round(nodes / 0.9)}  # a graph of the demo holds nine people in ten
    run = crossnet.train(
        out=folder,
        model=model,
        dataset=dataset,
        trainer=trainer,
        evaluation=evaluation,
        refit=False,
        wandb={"mode": "disabled"},
    )
    return run.embed("papers").node[0]


def all_nodes(folder):
    """The nodes, seconds for their top 10, peak GB until then, and seconds for the bare product."""
    import torch

    run = crossnet.load(folder)
    ours = timed(run.predict, "papers", top=10)[0]
    peak = peak_gb()
    vectors = torch.tensor(run.embed("papers").filter(regex=r"^v\d").to_numpy()).contiguous()

    def product(rows):
        buffer = torch.empty(rows, len(vectors))
        for chunk in vectors.split(rows):
            torch.mm(chunk, vectors.T, out=buffer[: len(chunk)])

    return len(vectors), ours, peak, min(timed(product, rows)[0] for rows in (256, 1024))


def measure(model, nodes):
    with tempfile.TemporaryDirectory() as folder:
        node = in_new_process(train, model, nodes, folder)
        command = [
            sys.executable,
            "-m",
            "crossnet",
            "predict",
            f"run={folder}",
            "graph=papers",
            f"node={node}",
        ]
        one = median(timed(subprocess.run, command, check=True, capture_output=True)[0] for _ in range(5))
        count, ours, peak, bare = in_new_process(all_nodes, folder)
    return [model, f"{count:,}", *(f"{value:.2f}" for value in (one, ours, bare, ours / bare, peak))]


def run(arguments):
    headings = ["Model", "Nodes", "One node, s", "All nodes, s", "Bare product, s", "Ratio", "Peak GB"]
    sizes = [round(nodes * arguments.scale) for nodes in (10_000, 100_000)]
    print(markdown(headings, [measure(model, nodes) for model in ("m12", "bridge") for nodes in sizes]))
