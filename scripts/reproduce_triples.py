"""Run the knowledge-graph experiments, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

from statistics import mean

import numpy as np
from common import finished_run, markdown, print_tables, spread, with_shuffled_anchors

from crossnet.data.matrices import as_facts
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import exams
from crossnet.features.rules import TERMS
from crossnet.readers.sets.multilingual import dbp5l
from crossnet.runs.store import load_scorer, load_split

PAPER_PRESETS = ["separated", "m1", "m2", "m5", "m11", "m12", "m13"]
COLUMNS = {"MRR": "mrr", "raw": "raw_mrr", "Hits@1": "hits@1", "Hits@3": "hits@3", "Hits@10": "hits@10"}
COLUMNS |= {"relation MRR": "relation_mrr", "MRR, new": "new_mrr"}


def beyond_look_up(bridge, run):
    """Tail MRR of `run` on test triples whose ends no other graph links, even by inferred anchors."""
    split, metrics = load_split(bridge.path / "split.npz"), {}
    for name, exam in exams(split, "test", EvaluationSettings()).items():
        tied, scorer = (load_scorer(each.path / "scorers/train.npz", name) for each in (bridge, run))
        linked = tied.terms(as_facts(exam.links))[:, list(TERMS).index("linked elsewhere")]
        metrics[name] = (1 / exam.ranks(scorer, np.flatnonzero(linked == 0)).filtered[0]).mean()
    return metrics


def languages(out):
    """Tail MRR on DBP-5L, with the arithmetic mean that published work uses."""
    bridge = finished_run(out / "dbp5l-bridge", dataset="dbp5l")
    single = finished_run(out / "dbp5l-single", dataset="dbp5l", model="single")
    half = finished_run(out / "dbp5l-half", dataset="dbp5l", split={"keep_anchors": 0.5})
    shuffled = finished_run(out / "dbp5l-shuffled", data=with_shuffled_anchors(dbp5l()))

    def tails(metrics, key="test/{}/tail_mrr"):
        return [metrics[key.format(name)] for name in bridge.graphs]

    rows = {
        "`bridge`": tails(bridge.metrics),
        "`bridge`, filtering train and valid only": tails(bridge.evaluate(filter="train_valid")),
        "`bridge`, half of the anchors": tails(half.metrics),
        "`bridge`, shuffled anchors": tails(shuffled.metrics),
        "`single`": tails(single.metrics),
        "*look_up*": tails(bridge.metrics, "baselines/look_up/test/{}/tail_mrr"),
        "`bridge`, mirrored triples": tails(bridge.metrics, "test/{}/mirrored_tail_mrr"),
        "`single`, mirrored triples": tails(single.metrics, "test/{}/mirrored_tail_mrr"),
        "`bridge`, new triples": tails(bridge.metrics, "test/{}/new_tail_mrr"),
        "`single`, new triples": tails(single.metrics, "test/{}/new_tail_mrr"),
        "`bridge`, unreachable triples": tails(beyond_look_up(bridge, bridge), "{}"),
        "`single`, unreachable triples": tails(beyond_look_up(bridge, single), "{}"),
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
        run = finished_run(out / f"{dataset}-{model}", dataset=dataset, model=model, target=graph)
        rows.append([f"`{dataset}`", f"`{model}`", *cells(run, graph)])
    # The triples that DB15K does not mirror, put to the model that never saw DB15K.
    scorer = load_scorer(out / "fb15k237-single/scorers/train.npz", "fb15k237")
    split = load_split(out / "fb15k237_db15k-bridge/split.npz")
    exam = exams(split, "test", EvaluationSettings())["fb15k237"]
    rows[0][-1] = spread([exam.metrics(scorer)["new_mrr"]])
    return markdown(["Data", "Model", *COLUMNS], rows)


def presets(out):
    """The paper's R-GCN models on one real pair."""
    data = {"dataset": "dbp5l", "dataset.languages": ["el", "ja"]}
    runs = {
        model: finished_run(out / f"el-ja-{model}", model=model, **data)
        for model in [*PAPER_PRESETS, "single", "bridge"]
    }
    rows = [[f"`{model}`", *cells(run, "overall")] for model, run in runs.items()]
    return markdown(["Model", *COLUMNS], rows)


def cells(run, graph):
    return [spread([run.metrics.get(f"test/{graph}/{key}")]) for key in COLUMNS.values()]


if __name__ == "__main__":
    print_tables([languages, benchmarks, presets], __doc__, "outputs/triples")
