"""Run the 15 presets on real pairs of graphs, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

import argparse
from pathlib import Path

from common import finished_run, markdown, spread

PRESETS = ["separated", "vgae", *(f"m{number}" for number in range(1, 14))]
BASELINES = ["common_neighbours", "resource_allocation", "paths", "copy", "merged_paths"]
OVERALL = {
    "AUC": "auc",
    "AP": "ap",
    "MRR": "mrr",
    "Hits@10": "hits@10",
    "AUC, new": "new_auc",
    "MRR, new": "new_mrr",
}
# The comparisons behind the paper's observations, as (model, control).
CLAIMS = {
    "O1": [("m13", "separated"), ("m13", "vgae"), ("m13", "m12")],
    "O2": [("m5", "separated"), ("m11", "m5"), ("m7", "m1"), ("m12", "m7"), ("m8", "m2"), ("m13", "m8")],
    "O3": [("m5", "m3"), ("m5", "m4")],
    "O4": [("m11", "m9"), ("m11", "m10")],
    "O5": [
        ("m6", "m5"),
        ("m1", "separated"),
        ("m7", "m5"),
        ("m12", "m11"),
        ("m8", "m5"),
        ("m13", "m11"),
        ("m8", "m7"),
    ],
}


def train_all(dataset, seeds, out):
    """Each preset's runs, by seed. The baselines depend on the split alone, so one preset computes them."""
    return {
        preset: [
            finished_run(
                out / f"{dataset}-{preset}-{seed}",
                dataset=dataset,
                model=preset,
                seed=seed,
                evaluation={"baselines": preset == "separated", "protocol": "paper"},
            )
            for seed in range(seeds)
        ]
        for preset in PRESETS
    }


def results(runs):
    graphs = runs["separated"][0].graphs
    keys = [*(f"test/{graph}/auc" for graph in graphs), *(f"test/overall/{key}" for key in OVERALL.values())]
    rows = []
    for preset, each in runs.items():
        # A model that reports its target alone has no overall figure to set beside the others'.
        shown = [key if len(each[0].graphs) > 1 or "/overall/" not in key else None for key in keys]
        rows.append([preset, *(spread([run.metrics.get(key) for run in each]) for key in shown)])
    for baseline in BASELINES:
        values = ([run.metrics[f"baselines/{baseline}/{key}"] for run in runs["separated"]] for key in keys)
        rows.append([f"*{baseline}*", *map(spread, values)])
    return markdown(["Model", *(f"AUC, {graph}" for graph in graphs), *OVERALL], rows)


def gain(runs, model, control):
    """The difference in test AUC on the same splits, on the graphs that the control reports."""
    graphs = runs[control][0].graphs
    key = f"test/{graphs[0] if len(graphs) == 1 else 'overall'}/auc"
    pairs = zip(runs[model], runs[control], strict=True)
    return spread([ours.metrics[key] - theirs.metrics[key] for ours, theirs in pairs], "+.4f")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["acm_dblp", "foursquare_twitter"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("outputs/links"))
    arguments = parser.parse_args()
    studies = {dataset: train_all(dataset, arguments.seeds, arguments.out) for dataset in arguments.datasets}
    for dataset, runs in studies.items():
        print(f"\n{dataset}\n\n{results(runs)}")
    rows = [
        [claim, f"{model} − {control}", *(gain(runs, model, control) for runs in studies.values())]
        for claim, comparisons in CLAIMS.items()
        for model, control in comparisons
    ]
    print(f"\n{markdown(['Claim', 'Test AUC', *studies], rows)}")


if __name__ == "__main__":
    main()
