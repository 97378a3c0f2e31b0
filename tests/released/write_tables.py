"""Writes bipartite runs of further shapes, with what they answered, as format<N>_tables.zip.

Run it as write.py is run: once, with released code.
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import crossnet
from crossnet.runs.folder import FORMAT

QUIET = {"wandb.mode": "disabled", "trainer.enable_progress_bar": False, "trainer.max_steps": 3}


def table(*shape, sides=("left", "right"), share=0.5):
    """Random rows, and whether all the nodes of each are in the same one of three groups."""
    index = np.argwhere(np.random.default_rng(0).random(shape) < share)
    return pd.DataFrame(index, columns=list(sides)), np.ptp(index % 3, axis=1) == 0


def features(size):
    groups = np.eye(3)[np.arange(size) % 3] + np.random.default_rng(size).normal(0, 0.1, (size, 3))
    return {"features": pd.DataFrame(groups).add_prefix("x").assign(node=range(size))}


def jobs():
    make = crossnet.make_bipartite
    rows, alike = table(21, 18)
    sides = {"left": features(21), "right": features(18)}
    stars = 2 + 2 * alike + np.arange(len(rows)) % 2
    square, near = table(21, 21)
    three, together = table(6, 9, 12, sides=("drug", "gene", "tissue"))
    names = pd.DataFrame({"node": [*range(21), "loner"], "name": [f"reader {i}" for i in range(22)]})
    named = rows[alike].set_axis(["reader", "book"], axis=1)
    return {
        "ratings": (make(rows.assign(value=stars), sides, neighbours=3), {}),
        "binary": (make(rows.assign(value=alike * 1), sides, neighbours=3), {"refit": True}),
        "one_set": (make(square[near], {"left": features(21)}, one_set=True, neighbours=3), {}),
        "names": (make(named, {"reader": {"nodes": names}, "book": features(18)}, neighbours=3), {}),
        "own_split": (make({"train": rows[alike][10:], "test": rows[alike][:10]}, sides, neighbours=3), {}),
        "three_sides": (make(three[together], list(three)), {}),
        "new_rows": (make(rows[alike], sides, neighbours=3), {"split.new": "rows", "split.test": 0.3}),
        "new_columns": (make(rows[alike], sides, neighbours=3), {"split.new": "columns", "split.test": 0.3}),
        "network": (
            make(rows.assign(value=stars), sides, neighbours=3),
            {"model": "m13", "encoder.width": 4},
        ),
    }


def answers(run):
    """The suggestions for each side, as CSV."""
    if len(run.graphs) > 2:
        return run.predict(queries=pd.DataFrame({"drug": range(6), "tissue": 3}), top=2).to_csv(index=False)
    return pd.concat([run.predict(side, top=2) for side in run.graphs]).to_csv(index=False)


def main():
    archive = Path(__file__).resolve().with_name(f"format{FORMAT}_tables")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, (data, settings) in jobs().items():
            run = crossnet.train(data, out=name, **QUIET | settings)
            Path(f"{name}.csv").write_text(answers(run))
            Path(f"{name}.json").write_text(json.dumps(run.evaluate()))
            shutil.rmtree(run.path / "checkpoints")
        shutil.make_archive(str(archive), "zip")


if __name__ == "__main__":
    main()
