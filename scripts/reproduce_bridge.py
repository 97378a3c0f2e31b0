"""Run the experiments on `bridge` for plain graphs, and print the tables of docs/results.md.

Finished runs in the output folder are reused, so the script can be stopped and started again.
"""

from dataclasses import replace
from itertools import chain, product
from unittest.mock import patch

import numpy as np
from common import finished_run, markdown, print_tables, spread, store_of, without_leading_zeros
from scipy import stats
from scipy.special import expit

from crossnet.data.build import clean_links, make_alignment
from crossnet.data.links import row_keys
from crossnet.data.study import Graph, Study
from crossnet.readers.sets import public

SEEDS = range(3)
SETS = ("acm_dblp", "foursquare_twitter", "arxiv", "douban")
PRESETS = ("m12", "m13", "ncn")  # the paper's best on ACM-DBLP and on its own data; and a single-graph peer
COLUMNS = {"MRR": "mrr", "MRR, new": "new_mrr", "MRR, unseen": "unseen_mrr"}
COLUMNS |= {"AUC": "auc", "AUC, matched": "matched_auc"}
BRIEF = {"evaluation": {"baselines": False, "ranked_links": 2000, "ranked_valid_links": 500}, "refit": False}
NO_FEATURES = {"dataset": "acm_dblp", "dataset.features": False}


def runs(out, name, data=None, **settings):
    return [
        finished_run(out / name / str(seed), seed=seed, **settings, **({"data": data(seed)} if data else {}))
        for seed in SEEDS
    ]


def values(found, key):
    return [run.metrics.get(key) for run in found]


def gain(ours, control, key):
    """The mean paired difference ± half its 95% interval."""
    differences = np.subtract(values(ours, key), values(control, key))
    half = stats.sem(differences) * stats.t.ppf(0.975, len(differences) - 1)
    return without_leading_zeros(f"{differences.mean():+.4f} ± {half:.4f}")


def compared(label, ours, control, graph="overall"):
    keys = [f"test/{graph}/{metric}" for metric in ("mrr", "auc")]
    cells = [(spread(values(ours, key), ".4f"), gain(ours, control, key)) for key in keys]
    return [label, *chain(*cells)]


def against(control, rows):
    return markdown(["", "MRR", f"less {control}", "AUC", f"less {control}"], rows)


def pairs(out):
    """Beside the heuristics, NCN, and two of the paper's presets."""

    def columns(found, prefix=""):
        return [values(found, f"{prefix}test/overall/{key}") for key in COLUMNS.values()]

    tables = []
    for dataset in SETS:
        found = runs(out, dataset, dataset=dataset)
        rows = {"`bridge`": columns(found), "`single`": columns(found, "baselines/single/")}
        for method in ("paths", "copy", "merged_paths"):
            rows[f"*{method}*"] = columns(found, f"baselines/{method}/")
        for model in PRESETS:
            settings = {"dataset": dataset, "model": model, "evaluation": {"baselines": False}}
            if model == "ncn":  # which scores every candidate by a network
                settings["evaluation"] |= {"ranked_links": 300, "ranked_valid_links": 10}
            rows[f"`{model}`"] = columns(runs(out, f"{dataset}-{model}", **settings))
        lines = [[label, *(spread(it) for it in row)] for label, row in rows.items()]
        tables.append(markdown([dataset, *COLUMNS], lines))
    return "\n\n".join(tables)


def sparse(out):
    rows = []
    for label, data in (("with features", {"dataset": "acm_dblp"}), ("without", NO_FEATURES)):
        settings = {**data, **BRIEF, "target": "acm", "split.keep_links.acm": 0.1}
        ours, control = (
            runs(out, f"tenth {label}-{model}", model=model, **settings) for model in ("bridge", "single")
        )
        rows.append(compared(f"A tenth of ACM's links, {label}", ours, control))
    return against("single", rows)


def anchors(out):
    rows = []
    for data in (NO_FEATURES, {"dataset": "arxiv"}):
        control = runs(out, f"{data['dataset']}-single", model="single", **data, **BRIEF)
        for share in (0.5, 0.1, 0.01):
            ours = runs(out, f"{data['dataset']}-{share}", split={"keep_anchors": share}, **data, **BRIEF)
            rows.append(compared(f"{data['dataset']}, {share:.0%} of the anchors", ours, control))
    return against("single", rows)


def harm(out):
    """ACM-DBLP without features, with some anchors rewired; or with Foursquare in the place of DBLP."""
    study = public.acm_dblp(features=False)

    def rewired(seed, share):
        pairs, random = study.alignments[0].pairs.copy(), np.random.default_rng(seed)
        wrong = random.permutation(len(pairs))[: round(share * len(pairs))]
        pairs[wrong, 1] = np.roll(pairs[wrong, 1], 1)
        return replace(study, alignments=[make_alignment("acm", "dblp", pairs)])

    def unrelated(seed):
        graphs = {"acm": study.graphs["acm"], "foursquare": public.foursquare_twitter().graphs["foursquare"]}
        ends = [
            np.random.default_rng([seed, each.size]).permutation(each.size)[:3000] for each in graphs.values()
        ]
        return Study("unrelated", graphs, [make_alignment(*graphs, np.column_stack(ends))])

    cases = {
        "Shuffled anchors": lambda seed: rewired(seed, 1),
        "30% wrong anchors": lambda seed: rewired(seed, 0.3),
    }
    control = runs(out, "acm_dblp-single", model="single", **NO_FEATURES, **BRIEF)
    rows = [compared(label, runs(out, label, data, **BRIEF), control) for label, data in cases.items()]
    ours = runs(out, "unrelated", unrelated, target="acm", **BRIEF)
    rows.append(compared("An unrelated source, for ACM", ours, control, "acm"))
    return against("single", rows)


def blocks(seed):
    """Two aligned graphs of five large groups, so sparse that few links close a short path."""
    random, size, graphs = np.random.default_rng(seed), 4000, {}
    for name in "ab":
        sources = random.integers(size, size=3 * size)
        pairs = np.column_stack([sources, sources % 5 + 5 * random.integers(size // 5, size=len(sources))])
        graphs[name] = Graph(
            name, np.arange(size).astype(str).astype(object), clean_links(pairs, where=name, notes=[])
        )
    return Study("blocks", graphs, [make_alignment("a", "b", np.arange(size).repeat(2))])


def ablation(out):
    """On validation links."""
    changes = {
        "No structure": {"model": "bridge", "decoder": "dot", "stopping.metric": "mrr"},
        "No embedding": {"decoder.embedding": False},
        "With gates": {"sharing.gates": True},
        "No inferred anchors": {"sharing.rounds": 0},
    }
    sets = {
        "arXiv": {"dataset": "arxiv"},
        "Large groups": {"data": blocks, "sharing.check": False},
    }
    sets["ACM-DBLP, 10% of anchors"] = {**NO_FEATURES, "split.keep_anchors": 0.1}
    brief = {"evaluation": {"baselines": False, "ranked_links": 100, "ranked_valid_links": 1000}}
    rows = []
    for (name, data), metric in product(sets.items(), ("mrr", "auc")):
        settings, key = {**data, **brief, "refit": False}, f"valid/overall/{metric}"
        whole = runs(out, f"ablation {name}", **settings)
        changed = (runs(out, f"ablation {name}-{it}", **settings, **change) for it, change in changes.items())
        gains = (gain(each, whole, key) for each in changed)
        rows.append([name, metric.upper(), spread(values(whole, key), ".4f"), *gains])
    return markdown(["", "Validation", "`bridge`", *changes], rows)


def answers(out):
    """For 300 nodes of seed 0: how much of the exact top 10 the shortlist finds, and the probabilities."""
    rows = []
    for dataset in SETS:
        run = finished_run(out / dataset / "0", dataset=dataset)
        name, each = next(iter(store_of(run).splits()[0].graphs.items()))
        scorer = store_of(run).scorer("train", name)
        nodes = np.random.default_rng(0).permutation(each.graph.size)[:300]
        with patch("crossnet.scoring.reranker.EXACT_PAIRS", 0):  # as in a question about all nodes
            found, exact = (
                run.predict(name, nodes=each.graph.nodes[nodes], top=top).dropna(subset="rank")
                for top in (10, each.graph.size)
            )
        tenth = exact[exact["rank"] <= 10].groupby("source").score.min()
        kept = found.score.to_numpy() >= tenth[found.source].to_numpy()
        # The validation links stand for the hidden tenth, and the test links for those that the data lacks.
        pairs = np.column_stack(
            [nodes.repeat(each.graph.size), np.tile(np.arange(each.graph.size), len(nodes))]
        )
        keys = row_keys(np.sort(pairs))
        free = ~np.isin(keys, each.train.keys) & (pairs[:, 0] != pairs[:, 1])
        free &= each.graph.linked(each.train)[pairs].all(axis=1)
        chances = expit(scorer.scores(pairs[free]))
        real, bins = np.isin(keys[free], each.held_out["valid"].links.keys), np.digitize(chances, [0.01, 0.1])
        counts = [f"{chances[bins == i].sum():.0f} / {real[bins == i].sum()}" for i in range(3)]
        rows.append([f"{dataset}, `{name}`", spread([kept.mean()]), *counts])
    return markdown(["", "Recall of the top 10", "p < .01", "to .1", "above"], rows)


if __name__ == "__main__":
    print_tables([pairs, sparse, anchors, harm, ablation, answers], __doc__, "outputs/bridge")
