"""Time per epoch and peak memory on two generated graphs, and on two with 10x the links and nodes.

An epoch is the median step times the steps in an epoch. What is done once, such as reading, counting paths
and evaluation, shows in the whole run. The peak is the whole process's, libraries included.
"""

import json
import tempfile
from pathlib import Path

from common import in_new_process, markdown, measure_command, settings_option

from benchmarks.generate import write_graphs

NODES, LINKS_PER_NODE = 10_000, 5


def measure(data, model, arguments):
    """Seconds per epoch, seconds in all, and peak GB."""
    with tempfile.TemporaryDirectory() as out:
        words = ["dataset=graphs", f"dataset.path={data}", f"model={model}", f"hydra.run.dir={out}"]
        words += [f"trainer.max_epochs={arguments.epochs}", f"trainer.accelerator={arguments.device}"]
        words += ["stopping.patience=null", "evaluation.baselines=false", "wandb.mode=disabled"]
        seconds, peak = measure_command([*words, *arguments.set])
        metrics = json.loads(Path(out, "metrics.json").read_text())
    return metrics["time/step_ms"] / 1000 * metrics["train/steps"] / arguments.epochs, seconds, peak


def options(parser):
    settings_option(parser)
    parser.add_argument("--models", nargs="+", default=["m13", "bridge"])
    parser.add_argument("--epochs", type=int, default=30)


def run(arguments):
    nodes, rows = round(NODES * arguments.scale), []
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in (nodes, 10 * nodes)}
        for size, folder in folders.items():
            in_new_process(write_graphs, folder, size, size * LINKS_PER_NODE)
        for model in arguments.models:
            sizes = [measure(folder, model, arguments) for folder in folders.values()]
            for what, small, large in zip(["Epoch, s", "Whole run, s", "Peak GB"], *sizes, strict=True):
                rows.append([model, what, f"{small:.3g}", f"{large:.3g}", f"{large / small:.1f}x"])
    links = [f"2 × {size * LINKS_PER_NODE:,} links" for size in folders]
    print(markdown(["Model", "Measure", *links, "Ratio"], rows))
