"""Time and peak memory of reading 1 and 10 million links with text ids from a CSV file into a study."""

import tempfile
import time
from pathlib import Path

from common import in_new_process, peak_gb

LINKS_PER_NODE = 10


def write_links(path: Path, count: int, timed: bool) -> None:
    """Links between random nodes, which is the worst case for the cache."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    ids = pa.array([f"user_{number:07d}" for number in range(count // LINKS_PER_NODE)])
    columns = {role: ids.take(random.integers(len(ids), size=count)) for role in ("source", "target")}
    if timed:
        columns |= {"weight": random.integers(1, 9, count), "time": random.integers(2000, 2025, count)}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    from crossnet.readers.graphs.folder import read_graphs

    [graph] = read_graphs(path).graphs.values()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return (
        f"{len(graph.links):>10,} links {graph.size:>9,} nodes: "
        f"{wall:5.1f} s ({cpu:.1f} s of CPU), peak {peak_gb():.2f} GB"
    )


def options(parser):
    parser.add_argument("--timed", action="store_true", help="add weight and time columns")


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "links.csv")
        for count in (1_000_000, 10_000_000):
            in_new_process(write_links, path, round(count * arguments.scale), arguments.timed)
            print(in_new_process(measure, path), flush=True)
