"""A whole run of `top` on a generated table of 100,000 × 100,000, for each kind of label."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_new_process, peak_gb, timed

import crossnet


def write_table(folder, size, labels):
    """Vertices in 50 groups, with ten edges each, four in five within the group; and ten cells each."""
    random, groups = np.random.default_rng(0), 50

    def partners(vertices, stray):
        group = np.where(
            random.random(len(vertices)) < stray,
            random.integers(groups, size=len(vertices)),
            vertices % groups,
        )
        return group + groups * random.integers(size // groups, size=len(vertices))

    for side in ("left", "right"):
        (folder / side).mkdir()
        source = np.arange(size).repeat(5)
        pd.DataFrame({"source": source, "target": partners(source, 0.2)}).to_csv(
            folder / side / "edges.csv", index=False
        )
    left = np.arange(size).repeat(10)
    links = pd.DataFrame(
        {"left": left, "right": partners(left, 0.2 if labels == "positives" else 1)}
    ).drop_duplicates()
    tastes = random.normal(size=(groups, groups))[links.left % groups, links.right % groups]
    values = tastes + 0.5 * random.normal(size=len(links))
    columns = {
        "positives": {},
        "binary": {"value": (values > 0.5) * 1},
        "ratings": {"value": (3 + values).round(1)},
    }
    links.assign(**columns[labels]).to_csv(folder / "links.csv", index=False)


def train(folder, settings):
    seconds, run = timed(crossnet.train, folder / "data", dataset="bipartite", out=folder / "run", **settings)
    shown = {
        key: round(run.metrics[f"test/overall/{key}"], 4)
        for key in ("rmse", "map", "auc", "ap")
        if f"test/overall/{key}" in run.metrics
    }
    return f"{seconds:.0f} s, {peak_gb():.2f} GB, {shown}; predict {timed(run.predict, node='7')[0]:.1f} s"


def options(parser):
    parser.add_argument("--labels", nargs="+", default=["ratings", "binary", "positives"])
    parser.add_argument("--solver", default="auto")


def run(arguments):
    size = round(100_000 * arguments.scale)
    for labels in arguments.labels:
        with tempfile.TemporaryDirectory() as name:
            (data := Path(name, "data")).mkdir()
            write_table(data, size, labels)
            settings = {
                "method.solver": arguments.solver,
                "dataset.values": "ratings",
                "wandb.mode": "disabled",
            }
            result = in_new_process(train, Path(name), settings)
            print(
                f"{size:,} × {size:,}, {labels}: {result}",
                flush=True,
            )
