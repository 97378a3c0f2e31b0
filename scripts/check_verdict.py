"""Set the verdict of `crossnet inspect` beside measured gains, and print the table of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

import argparse
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np
from common import finished_run, markdown, spread, store_of, with_shuffled_anchors

import crossnet
from crossnet.config.compose import compose
from crossnet.jobs.source import read_study
from crossnet.theory.verdict import verdict

# ACM-DBLP's features are equal for aligned authors, and would give away the anchors that a case takes.
BARE_ACM = {"dataset": "acm_dblp", "dataset.features": False}
CASES = {
    "acm_dblp": {"dataset": "acm_dblp"},
    "foursquare_twitter": {"dataset": "foursquare_twitter"},
    "douban": {"dataset": "douban"},
    "arxiv_3_6": {"dataset": "arxiv", "dataset.layers": [3, 6]},
    "arxiv_2_12": {"dataset": "arxiv", "dataset.layers": [2, 12]},
    "acm_dblp_few_anchors": BARE_ACM | {"split.keep_anchors": 0.1},
    "acm_dblp_shuffled": BARE_ACM,
    "foursquare_twitter_few_anchors": {"dataset": "foursquare_twitter", "split.keep_anchors": 0.1},
    "foursquare_twitter_shuffled": {"dataset": "foursquare_twitter"},
    "demo": {"dataset": "demo"},
    "demo_shuffled": {"dataset": "demo"},
}
# A graph counts as helped from either of these mean gains.
HELPED = {"auc": 0.005, "mrr": 0.01}


def train_pairs(case, models, seeds, out):
    settings = CASES[case]
    if case.endswith("_shuffled"):
        settings = {"data": with_shuffled_anchors(read_study(compose(settings)))}
    settings = settings | {"evaluation": {"baselines": False}}
    return [
        [finished_run(out / f"{case}-{model}-{seed}", model=model, seed=seed, **settings) for model in models]
        for seed in range(seeds)
    ]


def compare(pairs):
    """For each graph: its verdict on the first pair's split, and each metric's gain in every pair."""
    for run, control in pairs:
        ours, theirs = (store_of(each).splits()[0].graphs for each in (run, control))
        if not all(
            np.array_equal(ours[name].train.keys, theirs[name].train.keys)
            for name in ours.keys() & theirs.keys()
        ):
            raise SystemExit(f"{run.path} and {control.path} have different data or splits")
    first = pairs[0][0]
    split = store_of(first).splits()[0]
    for graph in first.graphs:
        gains = {
            metric: [
                run.metrics[key] - control.metrics["baselines/single/" * (run.path == control.path) + key]
                for run, control in pairs
            ]
            for metric in HELPED
            if (key := f"test/{graph}/{metric}") in first.metrics and key in pairs[0][1].metrics
        }
        if gains:
            yield graph, verdict(split, graph), gains


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default the real ones")
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        type=Path,
        metavar=("RUN", "CONTROL"),
        help="finished runs, or one run twice for its own control; pairs in one folder are pooled",
    )
    parser.add_argument("--models", nargs=2, default=["bridge", "single"], metavar=("MODEL", "CONTROL"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("outputs/verdict"))
    arguments = parser.parse_args()
    if strangers := [case for case in arguments.cases if case not in CASES]:
        parser.error(f"unknown case: {strangers[0]}")
    studies = {}
    for pair in arguments.pair or []:
        studies.setdefault(pair[0].parent.name, []).append(list(map(crossnet.load, pair)))
    for case in arguments.cases or [case for case in CASES if not arguments.pair and "demo" not in case]:
        studies[case] = train_pairs(case, arguments.models, arguments.seeds, arguments.out)

    rows, tally = [], Counter()
    for case, pairs in studies.items():
        for graph, found, gains in compare(pairs):
            helped = any(mean(values) >= HELPED[metric] for metric, values in gains.items())
            tally[found["transfer"], helped] += 1
            shares = [f"{found.get(name, 0):.1%}" for name in ("bridged", "mirrored")]
            measured = [spread(gains.get(metric, [None]), "+.4f") for metric in HELPED]
            rows.append([case, graph, *shares, found["transfer"], *measured, "yes" if helped else "no"])
    print(
        markdown(["Data", "Graph", "Bridged", "Mirrored", "Verdict", "AUC gain", "MRR gain", "Helped"], rows)
    )
    words = ("likely", "possible", "unlikely")
    counts = [[word, str(tally[word, True]), str(tally[word, False])] for word in words]
    print(f"\n{markdown(['Verdict', 'Helped', 'Did not'], counts)}")


if __name__ == "__main__":
    main()
