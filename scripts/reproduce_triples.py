"""Run the knowledge-graph experiments, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

from statistics import mean

import numpy as np
from common import finished_run, markdown, print_tables, spread, store_of, with_shuffled_anchors

from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluators
from crossnet.readers.sets.multilingual import dbp5l
from crossnet.scoring.triples import TAIL

BRIEF = {"evaluation.baselines": False}
PAPER_PRESETS = ["separated", "m1", "m2", "m5", "m11", "m12", "m13"]
COLUMNS = {"MRR": "mrr", "raw": "raw_mrr", "Hits@1": "hits@1", "Hits@3": "hits@3", "Hits@10": "hits@10"}
COLUMNS |= {"relation MRR": "relation_mrr", "MRR, new": "new_mrr"}


def beyond_look_up(bridge, stage):
    """Tail MRR of a stage on test triples whose ends no other graph links, even by inferred anchors."""
    store, metrics = store_of(bridge), {}
    for name, evaluator in evaluators(store.splits()[0], "test", EvaluationSettings()).items():
        linked = store.scorer("train", name).features(evaluator.links.tuples, TAIL)["linked elsewhere"]
        ranks = evaluator.ranks(store.scorer(stage, name), np.flatnonzero(linked == 0))
        metrics[name] = (1 / ranks.filtered[0]).mean()
    return metrics


def languages(out):
    """Tail MRR on DBP-5L, with the arithmetic mean that published work uses."""
    bridge = finished_run(out / "dbp5l-bridge", dataset="dbp5l")
    single = {
        key.removeprefix("baselines/single/"): value
        for key, value in bridge.metrics.items()
        if "/single/" in key
    }
    half = finished_run(out / "dbp5l-half", dataset="dbp5l", split={"keep_anchors": 0.5}, **BRIEF)
    shuffled = finished_run(out / "dbp5l-shuffled", data=with_shuffled_anchors(dbp5l()), refit=False, **BRIEF)

    def tails(metrics, key="test/{}/tail_mrr"):
        return [metrics[key.format(name)] for name in bridge.graphs]

    rows = {
        "`bridge`": tails(bridge.metrics),
        "`bridge`, filtering train and valid only": tails(bridge.evaluate(filter="train_valid")),
        "`bridge`, half of the anchors": tails(half.metrics),
        "`bridge`, shuffled anchors": tails(shuffled.metrics),
        "`single`": tails(single),
        "*rules*": tails(bridge.metrics, "baselines/rules/test/{}/tail_mrr"),
        "*look_up*": tails(bridge.metrics, "baselines/look_up/test/{}/tail_mrr"),
        "`bridge`, mirrored triples": tails(bridge.metrics, "test/{}/mirrored_tail_mrr"),
        "`single`, mirrored triples": tails(single, "test/{}/mirrored_tail_mrr"),
        "`bridge`, new triples": tails(bridge.metrics, "test/{}/new_tail_mrr"),
        "`single`, new triples": tails(single, "test/{}/new_tail_mrr"),
        "`bridge`, unreachable triples": tails(beyond_look_up(bridge, "train"), "{}"),
        "`single`, unreachable triples": tails(beyond_look_up(bridge, "single"), "{}"),
        "Share of triples that are mirrored": tails(bridge.metrics, "test/{}/mirrored_share"),
    }
    lines = [[label, *(spread([value]) for value in (*each, mean(each)))] for label, each in rows.items()]
    return markdown(["Tail MRR", *bridge.graphs, "mean"], lines)


def benchmarks(out):
    """Both directions on FB15k-237 and WN18."""
    jobs = [
        ("fb15k237", "single", "fb15k237"),
        ("fb15k237_db15k", "bridge", "fb15k237"),
        ("fb15k237", "separated", "fb15k237"),
        ("wn18", "single", "wn18"),
    ]
    rows = []
    for dataset, model, graph in jobs:
        run = finished_run(out / f"{dataset}-{model}", dataset=dataset, model=model, target=graph, **BRIEF)
        rows.append([f"`{dataset}`", f"`{model}`", *cells(run, graph)])
    # The triples that DB15K does not mirror, put to the model that never saw DB15K.
    alone, helped = (store_of(finished_run(out / it)) for it in ("fb15k237-single", "fb15k237_db15k-bridge"))
    evaluator = evaluators(helped.splits()[0], "test", EvaluationSettings())["fb15k237"]
    rows[0][-1] = spread([evaluator.metrics(alone.scorer("train", "fb15k237"))["new_mrr"]])
    return markdown(["Data", "Model", *COLUMNS], rows)


def presets(out):
    """The paper's R-GCN models on one real pair."""
    data = {"dataset": "dbp5l", "dataset.languages": ["el", "ja"]}
    runs = {
        model: finished_run(out / f"el-ja-{model}", model=model, **data, **BRIEF)
        for model in [*PAPER_PRESETS, "single", "bridge"]
    }
    rows = [[f"`{model}`", *cells(run, "overall")] for model, run in runs.items()]
    return markdown(["Model", *COLUMNS], rows)


def cells(run, graph):
    return [spread([run.metrics.get(f"test/{graph}/{key}")]) for key in COLUMNS.values()]


if __name__ == "__main__":
    print_tables([languages, benchmarks, presets], __doc__, "outputs/triples")
