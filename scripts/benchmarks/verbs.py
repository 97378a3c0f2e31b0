"""Each verb on each kind of data, on generated CSV files at 1x and 10x the size, each in a new process.

The command line is timed whole, imports included. The Python API is timed in a fork of a process that has
imported the libraries, so its ratio shows how the work grows. Both write their answers to a CSV file.
Training takes a fixed few steps, and then evaluates as usual. On triples, "node" asks for the tails of one
head, and "all nodes" asks one such question for each.

The inputs are small, so that fixed costs show; `--scale 10` shows growth better. After an install, the first
call of each kernel also compiles it.
"""

import multiprocessing
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from itertools import product
from pathlib import Path

from common import in_new_process, markdown, markdown_row, measure_command, peak_gb, timed

import crossnet
from benchmarks.generate import HUBS, write_bipartite, write_graphs

NODES, LINKS_PER_NODE, STEPS = 200, 5, 5
SHAPES = {
    "graphs": {
        "plain": {},
        "hubs": {"tail": HUBS},
        "many_graphs": {"graphs": 8},
        "wide_features": {"features": 512},
    },
    "triples": {
        "plain": {"relations": 20},
        "hubs": {"relations": 20, "tail": HUBS},
        "many_graphs": {"relations": 20, "graphs": 8},
        "many_relations": {"relations": 2000},
    },
    "bipartite": {"plain": {}, "hubs": {"tail": HUBS}, "wide_features": {"features": 512}},
}
VERBS = ["inspect", "train", "predict_node", "predict_pairs", "predict_all", "embed", "evaluate", "align"]
LIBRARIES = [
    "numba",
    "crossnet.config.compose",
    "crossnet.jobs.verbs",
    "crossnet.runs.run",
    "crossnet.jobs.work",
]


def write_inputs(folder, kind, shape, nodes):
    """The data and the questions. Returns what `predict` is given for one node, for pairs and for all."""
    import pandas as pd

    write = write_bipartite if kind == "bipartite" else write_graphs
    write(folder / "data", nodes, nodes * LINKS_PER_NODE, **SHAPES[kind][shape])
    links = pd.read_csv(folder / "data" / ("links.csv" if kind == "bipartite" else "g0/edges.csv"))
    first, *_, last = links.columns
    pairs, queries = str(folder / "pairs.csv"), str(folder / "queries.csv")
    links.assign(**{last: links[last].to_numpy()[::-1]}).to_csv(pairs, index=False)
    if kind != "triples":
        return {"node": links[first][0]}, {"pairs": pairs}, {}
    asked = links.drop_duplicates("head")[["head", "relation"]]
    asked.to_csv(queries, index=False)
    return asked.iloc[0].to_dict(), {"pairs": pairs}, {"queries": queries}


def calls(folder, kind, shape, nodes, device):
    """The settings for each entry of VERBS that this kind of data has."""
    questions = in_new_process(write_inputs, folder, kind, shape, nodes, start="forkserver")
    data, trained = {"dataset": kind, "dataset.path": str(folder / "data")}, {"run": str(folder / "run")}
    answer = trained | {"graph": "left" if kind == "bipartite" else "g0", "out": str(folder / "answer.csv")}
    steps = {"method.trials" if kind == "bipartite" else "trainer.max_steps": STEPS}
    quiet = {"wandb.mode": "disabled", "trainer.enable_progress_bar": False, "trainer.accelerator": device}
    settings = {"inspect": data, "train": data | steps | quiet | {"out": trained["run"]}}
    for name, question in zip(("node", "pairs", "all"), questions, strict=True):
        settings[f"predict_{name}"] = answer | question
    settings |= {"embed": answer, "evaluate": trained}
    if kind != "bipartite":
        settings["align"] = trained | {"graphs": ["g0", "g1"], "out": answer["out"]}
    return settings


def by_command(verb, settings):
    settings = {
        "hydra.run.dir" if (verb, key) == ("train", "out") else key: value for key, value in settings.items()
    }
    words = [
        f"{key}=[{','.join(value)}]" if isinstance(value, list) else f"{key}={value}"
        for key, value in settings.items()
    ]
    return measure_command([verb, *words])


def call(verb, settings):
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        return timed(getattr(crossnet, verb), **settings)[0], peak_gb()


def by_api(verb, settings):
    return in_new_process(call, verb, settings, start="forkserver")


def measure(kind, shape, through, arguments):
    """Yields a verb and its cells."""
    nodes, timer = round(NODES * arguments.scale), {"command": by_command, "api": by_api}[through]
    wanted = set(arguments.verbs)
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [
            calls(Path(scratch, str(size)), kind, shape, size, arguments.device)
            for size in (nodes, 10 * nodes)
        ]
        # The verbs after `train` need its run.
        for name in (
            name for name in sizes[0] if name in wanted or (name == "train" and wanted != {"inspect"})
        ):
            (short, small), (long, large) = (timer(name.partition("_")[0], each[name]) for each in sizes)
            yield (
                name,
                *(
                    text
                    for a, b in ((short, long), (small, large))
                    for text in (f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}x")
                ),
            )


def options(parser):
    shapes = list(dict.fromkeys(shape for each in SHAPES.values() for shape in each))
    parser.add_argument("--kinds", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS)
    parser.add_argument("--api", nargs="*", choices=shapes, default=shapes, help="shapes for the Python API")
    parser.add_argument(
        "--command", nargs="*", choices=shapes, default=["plain"], help="and for the command line"
    )


def run(arguments):
    multiprocessing.set_forkserver_preload(LIBRARIES)
    nodes = round(NODES * arguments.scale)
    print(f"At 1x, each graph or side has {nodes:,} nodes and {nodes * LINKS_PER_NODE:,} links.\n")
    print(
        markdown(
            ["Kind", "Shape", "Through", "Verb", "1x, s", "10x, s", "Ratio", "1x, GB", "10x, GB", "Ratio"], []
        )
    )
    for kind in arguments.kinds:
        for shape, through in product(SHAPES[kind], ("command", "api")):
            if shape in getattr(arguments, through):
                for cells in measure(kind, shape, through, arguments):
                    print(markdown_row([kind, shape, through, *cells]), flush=True)
