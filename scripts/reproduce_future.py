"""Run the experiments on links to come, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from common import finished_run, markdown, print_tables, spread, store_of, without_leading_zeros

import crossnet
from crossnet.data.matrices import known_answers, steps
from crossnet.data.splitters import first_seen
from crossnet.readers.sets.mathoverflow import mathoverflow
from crossnet.readers.sets.vispubs import vispubs
from crossnet.reports.calibration import calibration_rows
from crossnet.scoring.baselines import baselines_of

VENUES = {"cuts": [2015, 2018, 2021], "graphs": ["eurovis", "chi", "journals"], "split.horizon": 3}
PRESETS = ["separated", "vgae", "m1", "m2", *(f"m{it}" for it in range(5, 14))]
NEGATIVES, PARTS = 500, 20
POOLED = ("mrr", "mrr_low", "mrr_high", "new_mrr")
QUIET = {"evaluation.baselines": False}


def calibration(metrics):
    rows = calibration_rows(metrics)[::-1]
    ranges = [without_leading_zeros(f"{low:g} to {high:g}") for low, high, *_ in rows]
    counts = [
        [label, *(f"{row[it]:,.0f}" for row in rows)] for it, label in ((2, "Predicted"), (3, "Observed"))
    ]
    return markdown(["Probability", *ranges], counts)


def venues(out):
    result = crossnet.backtest(dataset="vispubs", out=out / "venues", **VENUES)
    return f"{result}\n\n{calibration(result.calibration['bridge'])}"


def overflow_run(out, name, **settings):
    """Cut at the 90% quantile of the times at which the links of all layers were first seen."""
    firsts = np.sort(np.concatenate([first_seen(it.links) for it in mathoverflow().graphs.values()]))
    settings["split.test_from"] = str(firsts[int(0.9 * len(firsts))])
    return finished_run(out / f"mathoverflow-{name}", dataset="mathoverflow", **settings)


def contests(split, name="a2q"):
    """(q, 2) the test links between known users, both ways; and (q, 1 + k) each target, then non-links."""
    each, random = split.graphs[name], np.random.default_rng(0)
    seen, links = each.graph.linked(each.train), each.held_out["test"].links.pairs
    links, drawn = steps(each.graph, links[seen[links].all(axis=1)]), []
    for some in np.array_split(links, PARTS):
        barred = known_answers(each.graph, each.known("test"), some, 1).toarray() + ~seen
        drawn.append(
            (random.random(barred.shape, np.float32) + barred).argpartition(NEGATIVES)[:, :NEGATIVES].copy()
        )
    return links, np.column_stack([links[:, 1], np.concatenate(drawn)])


def sampled_mrr(scorer, links, answers, size):
    if scorer.explains:  # whose ranking would score only a shortlist
        scores = scorer.quick_scores(np.column_stack([links[:, 0].repeat(1 + NEGATIVES), answers.ravel()]))
    else:
        rows, parts = scorer.ranking(1, np.arange(size)), np.array_split(np.arange(len(links)), PARTS)
        scores = np.concatenate([np.take_along_axis(rows(links[it]).numpy(), answers[it], 1) for it in parts])
    ahead = np.sign(scores.reshape(answers.shape)[:, 1:] - scores.reshape(answers.shape)[:, :1])
    return float(np.mean(1 / (1 + (ahead + 1).sum(axis=1) / 2)))


def overflow(out):
    run = overflow_run(out, "bridge")
    store, metrics = store_of(run), run.metrics
    split = store.splits()[0].with_borrowed_links()
    scorers = {"bridge": store.scorer("whole_train", "a2q"), "single": store.scorer("single_whole", "a2q")}
    rows, asked = [], (*contests(split), split.graphs["a2q"].graph.size)
    for name, scorer in (scorers | baselines_of(split, "a2q")).items():
        prefix = "" if name == "bridge" else f"baselines/{name}/"
        own = [metrics[f"{prefix}test/a2q/{it}"] for it in ("mrr", "new_mrr", "repeat_auc")]
        rows.append([name, *(spread([it]) for it in (sampled_mrr(scorer, *asked), *own))])
    table = markdown(["a2q", f"MRR among {NEGATIVES}", "MRR", "MRR, new", "AUC, repeats"], rows)
    return f"{table}\n\n{calibration(metrics)}"


def presets(out):
    """The paper's models. `m3` is pretrained for the journals, so is compared with `m5` on those alone."""
    rows = []
    for model in PRESETS:
        found = crossnet.backtest(
            dataset="vispubs", model=model, out=out / f"venues-{model}", **VENUES | QUIET
        )
        run = overflow_run(out, model, model=model, **QUIET | {"evaluation.ranked_links": 5000})
        values = [found.metrics[f"test/pooled/{it}"] for it in POOLED]
        values += [run.metrics[f"test/a2q/{it}"] for it in ("mrr", "auc")]
        rows.append([model, *(spread([it]) for it in values)])
    for model in ("m3", "m5"):
        settings = VENUES | QUIET | {"model": model, "graphs": ["journals"]}
        found = crossnet.backtest(dataset="vispubs", out=out / f"venues-{model}", **settings).metrics
        values = [spread([found[f"test/pooled/{it}"]]) for it in POOLED]
        rows.append([f"{model}, journals", *values, "", ""])
    return markdown(["Model", "Venues, MRR", "low", "high", "MRR, new", "a2q, MRR", "a2q, AUC"], rows)


def ablation(out):
    """On the periods before the first test date. The journals begin too late for them."""
    study = vispubs()
    graphs = {name: graph for name, graph in study.graphs.items() if name != "journals"}
    study = replace(
        study, graphs=graphs, alignments=[it for it in study.alignments if it.right != "journals"]
    )
    changes = {"Default": {}, "No embedding": {"decoder.embedding": False}}
    changes["Pretrained, then fine-tuned on VIS"] = {
        "model": "bridge",
        "strategy": "pretrain_finetune",
        "target": "vis",
    }
    found = {name: [] for name in changes}
    for (name, change), seed in product(changes.items(), range(2)):
        settings = {"cuts": [2006, 2009, 2012], "graphs": ["vis"], "seed": seed, **QUIET, **change}
        found[name].append(
            crossnet.backtest(study, out=out / f"{name}-{seed}", **settings).metrics["test/pooled/mrr"]
        )
    return markdown(["", "MRR"], [[name, spread(values)] for name, values in found.items()])


def large_groups(out):
    """Generated: 20,000 groups of three in 40 communities of 500, too sparse for short paths."""
    random, count = np.random.default_rng(1), 20_000
    members = random.integers(40, size=count).repeat(3) * 500 + (
        500 * random.random(3 * count) ** 1.5
    ).astype(int)
    members = np.where(random.random(3 * count) < 0.1, random.integers(count, size=3 * count), members)
    table = pd.DataFrame({"group": np.arange(count).repeat(3), "member": members})
    changes = {
        "`bridge`": {},
        "No embedding": {"decoder.embedding": False},
        "`decoder=dot`": {"decoder": "dot"},
    }
    rows, brief = [], QUIET | {"refit": False, "evaluation.ranked_links": 2000}
    for label, data in (("Without times", table), ("With times", table.assign(time=table.group))):
        runs = [
            finished_run(out / f"{label}-{it}", data=data, **brief, **change)
            for it, change in changes.items()
        ]
        cells = ([spread([run.metrics[f"test/overall/{it}"]]) for it in ("mrr", "auc")] for run in runs)
        rows.append([label, *map(" / ".join, cells)])
    return markdown(["MRR / AUC", *changes], rows)


if __name__ == "__main__":
    print_tables([venues, overflow, presets, ablation, large_groups], __doc__, "outputs/future")
