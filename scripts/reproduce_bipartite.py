"""Run the experiments on bipartite data and on anchors, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

from itertools import product
from statistics import mean

import numpy as np
from common import finished_run, markdown, print_tables, spread
from scipy.spatial.distance import pdist, squareform

import crossnet
from crossnet.data.split import split_folds
from crossnet.data.splitters import AtRandom, SplitSettings
from crossnet.evaluation.metrics import auc_and_ap
from crossnet.readers.sets.bipartite import yamanishi

PAPER = {"evaluation.protocol": "paper", "evaluation.baselines": False}
# The slides' method uses the given graphs alone.
AS_PUBLISHED = {"links": 0, "fill_in": 0, "closeness": 0}
PAIRS = [("walk", "tensor"), ("diffusion", "cartesian"), ("von_neumann", "tensor")]
PAIRS += [("von_neumann", "cartesian"), ("sigmoid", "cartesian")]
MODELS = {
    f"{kappa}, {operator}": {"method": {"kappa": kappa, "product": operator, **AS_PUBLISHED}}
    for kappa, operator in PAIRS
} | {model: {"model": model} for model in ("mc", "grmc", "tk", "top")}


def overall(runs, *metrics):
    return [spread([run.metrics[f"test/overall/{metric}"] for run in runs]) for metric in metrics]


def slides(out, name, data, splits, metrics=("map", "auc", "ndcg@3")):
    """Both of the slides' tables for one data set."""
    rows = []
    for label, model in MODELS.items():
        folder = out / f"{name}-{label.replace(', ', '-')}"
        runs = [
            finished_run(folder / str(seed), seed=seed, **data, **model, **PAPER) for seed in range(splits)
        ]
        rows.append([label, *overall(runs, *metrics)])
    return markdown([name, *metrics], rows)


def courses(out):
    return slides(
        out, "Courses", {"dataset": "courses", "dataset.school": "cmu_cells", "split.test": 0.25}, 10
    )


def cora(out):
    return slides(out, "Cora", {"dataset": "cora", "split.test": 1 / 3}, 3)


def movielens(out):
    data = {"dataset": "movielens", "split.test": 0.2}
    return slides(out, "MovieLens", data, 3, ("map", "auc", "ndcg@3", "rmse"))


def schools(out):
    """The authors' split; and each school with all courses as candidates."""
    splits = {"cmu_split": {}, "cmu": {"split.folds": 5}, "princeton": {"split.folds": 5}}
    splits["mit"] = {"split.test": 0.2}
    rows = []
    for school, split in splits.items():
        data = {"dataset": "courses", "dataset.school": school, **split, **PAPER}
        top, tk = (finished_run(out / f"{school}-{model}", model=model, **data) for model in ("top", "tk"))
        rows.append([school, *overall([top], "map", "auc"), *overall([tk], "map", "auc")])
    return markdown(["School", "top, MAP", "top, AUC", "tk, MAP", "tk, AUC"], rows)


def entries(graph, links):
    return links.pairs[:, 0], links.pairs[:, 1] - graph.node_set(1).first


def kronecker_ridge(graph, train, shares, widths, penalties):
    """Yield the settings and scores of ridge regression on a mix of given and interaction-profile kernels."""
    sides = [graph.node_set(end).nodes for end in (0, 1)]
    labels = np.zeros([len(nodes) for nodes in sides])
    labels[entries(graph, train)] = train.label
    given = graph.side_links["similarity"].toarray()
    for share, width in product(shares, widths):
        spectra = []
        for nodes, profiles in zip(sides, (labels, labels.T), strict=True):
            gaussian = np.exp(-width * squareform(pdist(profiles, "sqeuclidean")) / profiles.sum(1).mean())
            values, vectors = np.linalg.eigh(share * given[nodes][:, nodes] + (1 - share) * gaussian)
            spectra.append((values.clip(min=0), vectors))
        (a, left), (b, right) = spectra
        weights, inside = np.outer(a, b), left.T @ labels @ right
        for penalty in penalties:
            yield (share, width, penalty), left @ (inside * weights / (weights + penalty)) @ right.T


def drugs(out):
    """Pooled AP in ten folds. The ridge is tuned over 120 settings, on the same inner folds as `top`."""

    def precision(graph, scores, held):
        scores = scores[entries(graph, held)]
        return auc_and_ap(scores[held.label == 1], scores[held.label == 0])["ap"]

    rows, grid = [], ([0, 0.25, 0.5, 0.75, 0.9, 1], [0.25, 0.5, 1, 2], [0.1, 0.3, 1, 3, 10])
    for targets in ("nr", "gpcr"):
        data, ours, ridge = yamanishi(targets), [], []
        for seed in range(3):
            settings = {"dataset": "yamanishi", "dataset.targets": targets, "split.folds": 10, "seed": seed}
            run = finished_run(out / f"{targets}-{seed}", **settings, **PAPER)
            ours.append(run.metrics["test/overall/ap"])
            folds = []
            for split in split_folds(data, splitting := SplitSettings(seed, folds=10)):
                (each,), merits = split.with_borrowed_links().graphs.values(), {}
                graph = each.graph
                for fold in AtRandom([0.1] * 10).folds(each.train, splitting.random("validation folds")):
                    for setting, scores in (
                        kronecker_ridge(graph, fold.shown, *grid) if fold.hidden.label.any() else ()
                    ):
                        merits[setting] = merits.get(setting, 0) + precision(graph, scores, fold.hidden)
                ((_, scores),) = kronecker_ridge(graph, each.train, *zip(max(merits, key=merits.get)))
                folds.append(precision(graph, scores, each.held_out["test"].links))
            ridge.append(mean(folds))
        rows.append([targets, spread(ours), spread(ridge), spread(list(np.subtract(ours, ridge)), "+.3f")])
    return markdown(["Targets", "top", "Kronecker ridge", "Difference"], rows)


def anchors(out):
    """With a fifth of the anchors known, and without features."""
    rows = []
    for data in ({"dataset": "acm_dblp", "dataset.features": False}, {"dataset": "foursquare_twitter"}):
        data |= {"split.keep_anchors": 0.2}
        run = finished_run(
            out / f"align-{data['dataset']}", model="m12", evaluation={"baselines": False}, **data
        )
        ways = {
            "transduction": [crossnet.align(seed=seed, **data) for seed in range(3)],
            "vectors of m12": [run.align(by="vectors")],
        }
        for way, found in ways.items():
            figures = [spread([each.metrics[key] for each in found]) for key in ("hits@1", "hits@10", "mrr")]
            rows.append([data["dataset"], way, *figures])
    return markdown(["Data", "By", "Hits@1", "Hits@10", "MRR"], rows)


if __name__ == "__main__":
    print_tables([courses, cora, movielens, schools, drugs, anchors], __doc__, "outputs/bipartite")
