"""The time to reach PyKEEN's best validation MRR, on a graph of DBP-5L.

Both use ComplEx of 256 reals per entity with reciprocal relations. Times leave out reading the data.
Quality is measured, for both, on the validation triples that crossnet's rules are not weighed on.
"""

import tempfile
from itertools import product
from pathlib import Path

from common import timed

from benchmarks.pykeen_peer import Peer, our_mrr, prepare, quieten
from crossnet.training.calibration import QUESTIONS
from crossnet.training.fit import Fit
from crossnet.training.learner import Journal


def options(parser):
    parser.add_argument("--language", default="el", help="a graph of DBP-5L")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.1, 0.3])
    parser.add_argument("--n3", type=float, nargs="+", default=[0.0, 0.02, 0.1])
    parser.add_argument("--batches", type=int, nargs="+", default=[512])
    parser.add_argument("--epochs", type=int, default=15)


def run(arguments):
    quieten()
    data = {"dataset": "dbp5l", "dataset.languages": [arguments.language]}
    _, split = prepare(**data)
    best = []
    for rate, n3, batch_size in product(arguments.rates, arguments.n3, arguments.batches):
        points = Peer(split, n3).curve(rate, batch_size, arguments.epochs)
        best.append(max(points, key=lambda point: point[1]))
        print(
            f"PyKEEN, rate {rate}, N3 {n3}, batch {batch_size}: MRR {best[-1][1]:.4f} at {best[-1][0]:.1f} s",
            flush=True,
        )
    theirs, goal = max(best, key=lambda point: point[1])
    for rules in (True, False):
        for epochs in range(1, arguments.epochs + 1):
            # As for PyKEEN, validation between epochs is not timed. Weighing the rules on it is.
            trainer = {"max_epochs": epochs, "check_val_every_n_epoch": epochs + 1}
            plan, _ = prepare(**data, trainer=trainer, decoder={"rules": rules})
            ours, scorer = timed(train, plan, split)
            if (reached := our_mrr(split, scorer, QUESTIONS)) >= goal:
                break
        verdict = f"{ours / theirs:.3f} of PyKEEN's time" if reached >= goal else "goal not reached"
        print(
            f"crossnet, rules={rules}: MRR {reached:.4f} at {ours:.1f} s ({epochs} epochs): {verdict}",
            flush=True,
        )


def train(plan, split):
    with tempfile.TemporaryDirectory() as folder:
        (scorer,) = Fit(plan, split).run("train", Journal(Path(folder))).scorers.values()
    return scorer
