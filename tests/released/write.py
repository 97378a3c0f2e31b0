"""Writes small runs of every kind, with what they answered, as format<N>.zip beside this file.

Run it once at a released commit whose format has no archive yet. An archive is never written again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import crossnet
from crossnet.runs.folder import FORMAT

QUIET = {"wandb.mode": "disabled", "trainer.enable_progress_bar": False, "trainer.max_steps": 10}
NARROW = {"encoder.width": 8, "inputs.table_width": 8}
TRIPLES = {"dataset": "demo_triples", "dataset.people": 60, "encoder.width": 8}
LOANS = {"dataset": "demo_bipartite", "dataset.readers": 40}
SWEEP = "-m model=single,bridge,m13 seed=0,1 dataset.people=60 hydra.sweep.dir=sweep"


def citations():
    """A directed, weighted graph with names and features, and a training file that lends validation links."""
    random = np.random.default_rng(0)
    source = random.integers(50, size=300)
    links = pd.DataFrame({"source": source, "target": (source + random.integers(1, 9, 300)) % 50})
    links = links.drop_duplicates().assign(weight=lambda rows: 1 + rows.source % 3)
    features = pd.DataFrame({"node": range(52), "x": np.sin(np.arange(52) / 8), "y": random.random(52)})
    nodes = pd.DataFrame({"node": range(53), "name": [f"paper {number}" for number in range(53)]})
    tables = {"train": links[20:], "test": links[:20], "features": features, "nodes": nodes}
    return crossnet.make_study({"cites": tables}, directed=True)


def jobs():
    return {
        "dot": (None, {"dataset.people": 60, "model": "m13", **NARROW}),
        "dot_directed": (citations(), {"model": "separated", "decoder.weights": 1, **NARROW}),
        "structural": (None, {"dataset.people": 100, "split.keep_anchors": 0.5, "refit": True, **NARROW}),
        "structural_directed": (citations(), NARROW),
        "complex": (None, TRIPLES),
        "distmult": (None, {**TRIPLES, **NARROW, "model": "m12"}),
        "table": (None, {**LOANS, "split.folds": 2}),
        "factors": (None, {**LOANS, "model": "mc", "method.factors": 4}),
        "spikes": (None, {**LOANS, "method.rank": 2, "method.links": 0.5}),
    }


def record(run, folder):
    folder.mkdir(parents=True)
    (folder / "metrics.json").write_text(json.dumps(run.metrics))
    (folder / "evaluate.json").write_text(json.dumps(run.evaluate()))
    graph = run.graphs[0]
    vectors = run.embed(graph)
    question = {"why": run.config["decoder"]["name"] == "structural"}
    if run.kind == "triples":
        question = {"queries": [(node, "lives_in", None) for node in vectors.node[-20:]]}
    vectors.to_parquet(folder / "embed.parquet")
    run.predict(graph, top=3, **question).to_parquet(folder / "predict.parquet")


def main():
    archive = Path(__file__).resolve().with_name(f"format{FORMAT}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, (data, settings) in jobs().items():
            record(crossnet.train(data, out=f"runs/{name}", **QUIET | settings), Path("expected", name))
        words = [f"{key}={value}" for key, value in (QUIET | NARROW).items()]
        subprocess.run([sys.executable, "-m", "crossnet", *SWEEP.split(), *words], check=True)
        Path("sweep/multirun.yaml").unlink()  # Hydra's own record, which names this machine's folders
        crossnet.report("sweep", out="report")
        Path("expected/sweep").mkdir()
        for table in [*Path("report/report").glob("*.csv"), *Path("report/report").glob("*.tex")]:
            shutil.copy(table, "expected/sweep")
        shutil.rmtree("report")
        for checkpoints in list(Path().glob("**/checkpoints")):
            if checkpoints.parent.name not in ("dot", "structural"):
                shutil.rmtree(checkpoints)
        shutil.make_archive(str(archive), "zip")


if __name__ == "__main__":
    main()
