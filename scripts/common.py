"""What the benchmarks and reproduction scripts share."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev

import crossnet


def finished_run(path, **settings):
    """The run at `path`, trained or resumed first if need be."""
    try:
        return crossnet.load(path)
    except crossnet.CrossnetError:
        print(f"Training {path}", file=sys.stderr)
        return crossnet.train(out=path, wandb={"group": path.parent.name}, **settings)


def store_of(run):
    """A run's splits and scorers."""
    from crossnet.runs.folder import RunFolder
    from crossnet.runs.store import Store

    return Store(RunFolder(run.path))


def with_shuffled_anchors(study):
    # Imported here, because benchmarks measure the time and memory of processes that import this file.
    import numpy as np

    from crossnet.data.build import make_alignment

    random, alignments = np.random.default_rng(0), []
    for each in study.alignments:
        pairs = np.column_stack([each.pairs[:, 0], random.permutation(each.pairs[:, 1])])
        alignments.append(make_alignment(each.left, each.right, pairs))
    return replace(study, name=f"{study.name}, anchors shuffled", alignments=alignments)


def timed(work, *arguments, **keywords):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = work(*arguments, **keywords)
    return time.perf_counter() - start, result


def in_new_process(function, *arguments, start="spawn"):
    """So that imports count towards the time, and nothing earlier towards the peak memory."""
    with ProcessPoolExecutor(1, get_context(start)) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb(usage=None):
    import resource  # Windows has none, and can still run the scripts that need no peak

    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure_command(words, output=None, fails=False):
    """The seconds and peak GB of `crossnet WORDS`. A child's peak starts at ours, so call it while small."""
    with tempfile.TemporaryFile("w+") as log:
        start, output = time.perf_counter(), output or log
        command = [sys.executable, "-m", "crossnet", *words]
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds, status = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if bool(status) != fails:
            log.seek(0)
            raise RuntimeError(
                f"crossnet {' '.join(words)} ended with status {status} after {seconds:.0f} s, "
                f"at a peak of {peak_gb(usage):.2f} GB\n{log.read()[-2000:]}"
            )
    return seconds, peak_gb(usage)


def settings_option(parser):
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="further crossnet settings")


def spread(values, style=".3f"):
    """Mean ± standard deviation, without leading zeros; blank if a value is missing."""
    if None in values:
        return ""
    deviation = f" ± {stdev(values):{style.lstrip('+')}}" if len(values) > 1 else ""
    return without_leading_zeros(f"{mean(values):{style}}{deviation}")


def without_leading_zeros(text):
    return re.sub(r"\b0\.", ".", text)


def markdown_row(cells):
    return f"| {' | '.join(cells)} |"


def markdown(headings, rows):
    return "\n".join(map(markdown_row, [headings, ["---"] * len(headings), *rows]))


def print_tables(makers, description, out):
    """The command line of a script whose tables each come from a function of the output folder."""
    tables = {table.__name__: table for table in makers}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--out", type=Path, default=Path(out))
    arguments = parser.parse_args()
    if strangers := [name for name in arguments.tables if name not in tables]:
        parser.error(f"unknown table {strangers[0]}; choose from: {', '.join(tables)}")
    for name in arguments.tables:
        print(f"\n{tables[name](arguments.out)}", flush=True)
