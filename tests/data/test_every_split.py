"""Each way to split, on each kind of data."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

from crossnet import CrossnetError, make_bipartite, make_study
from crossnet.data.split import SplitSettings, split_folds, split_study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluators
from crossnet.scoring.scorer import Scorer

HEADINGS = {"triples": ["head", "tail"], "table": ["left", "right"], "one set": ["left", "right"]}
HEADINGS |= {"ratings": ["left", "right"], "three sides": ["left", "right"], "groups": ["group", "member"]}
KINDS = ["undirected", "directed", *HEADINGS]
NEW = [
    (kind, new)
    for kind in KINDS
    for new in (["nodes"] if kind in ("undirected", "groups") else ["nodes", "rows", "columns", "both"])
]


def noise(kind, count=1500, nodes=150):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        random.integers(nodes, size=(count, 2)), columns=HEADINGS.get(kind, ["source", "target"])
    )
    extra = {"triples": "relation", "ratings": "value", "three sides": "third"}.get(kind)
    rows = rows[: count // 4] if kind == "groups" else rows
    return rows.assign(**{extra: random.integers(1, 6, count)}) if extra else rows


def study(kind, rows=None):
    rows = noise(kind) if rows is None else rows
    if "left" not in HEADINGS.get(kind, ()):
        return make_study(rows, directed=kind == "directed")
    sides = ["left", "third", "right"] if kind == "three sides" else None
    return make_bipartite(
        rows, sides, one_set=kind == "one set", values="ratings" if kind == "ratings" else "links"
    )


def parts(split):
    """The links of each part, as sets of tuples."""
    (each,) = split.graphs.values()
    links = {"train": each.train} | {part: held.links for part, held in each.held_out.items()}
    return {part: set(map(tuple, some.tuples.tolist())) for part, some in links.items()}


def everything(data):
    (graph,) = data.graphs.values()
    return graph, set(map(tuple, graph.known_links().tuples.tolist()))


def assert_disjoint(found):
    assert list(found) == ["train", "valid", "test"] and all(found.values())
    assert all(one.isdisjoint(other) for one, other in combinations(found.values(), 2))


@pytest.mark.parametrize("kind", KINDS)
def test_at_random_the_parts_divide_the_pairs(kind):
    data = study(kind)
    found = parts(split_study(data, SplitSettings(by="random", test=0.2)))
    graph, links = everything(data)
    assert set.union(*found.values()) == links
    assert len(found["test"]) == pytest.approx(0.2 * len(links), rel=0.1)
    ends = graph.links.pairs.shape[1]
    assert_disjoint({part: {frozenset(link[:ends]) for link in some} for part, some in found.items()})
    assert found != parts(split_study(data, SplitSettings(seed=1, by="random", test=0.2)))


@pytest.mark.parametrize("kind", KINDS)
def test_folds_test_each_link_once(kind):
    data = study(kind)
    folds = [parts(split) for split in split_folds(data, SplitSettings(folds=4, by="random"))]
    assert sorted(link for found in folds for link in found["test"]) == sorted(everything(data)[1])
    for found in folds:
        assert_disjoint(found)
        assert set.union(*found.values()) == everything(data)[1]


@pytest.mark.parametrize("folds", [None, 3])
def test_groups_are_hidden_whole(folds):
    data, tested = study("groups"), []
    rows = data.graphs["graph"].links
    for split in split_folds(data, SplitSettings(by="group", folds=folds)):
        assert_disjoint(found := parts(split))
        shown = np.isin(rows.group, split.graphs["graph"].history.group)
        assert found["train"] == set(map(tuple, rows.pairs[shown].tolist()))
        tested += found["test"]
    assert not folds or len(set(tested)) == len(tested) > 0.9 * len(everything(data)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_by_time_a_link_belongs_to_the_part_in_which_it_is_first_seen(kind):
    rows = noise(kind)
    data = study(kind, rows.assign(time=2000 + np.random.default_rng(1).integers(10, size=len(rows))))
    graph, first = everything(data)[0], {}
    for link, time in zip(map(tuple, graph.links.tuples.tolist()), graph.links.time, strict=True):
        first[link] = min(time, first.get(link, time))
    split = split_study(data, SplitSettings(valid_from=2006, test_from=2008))
    periods = {"train": range(2006), "valid": (2006, 2007), "test": (2008, 2009)}
    assert parts(split) == {
        part: {it for it in first if first[it] in years} for part, years in periods.items()
    }
    assert split.graphs[graph.name].history.time.max() == 2005
    assert split.with_borrowed_links().graphs[graph.name].history.time.max() < 2008
    found = parts(split_study(data, SplitSettings()))
    assert max(map(first.get, found["train"])) < min(map(first.get, found["valid"]))
    assert max(map(first.get, found["valid"])) < min(map(first.get, found["test"]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_valid", [False, True])
def test_a_given_split_is_kept(kind, has_valid):
    rows = noise(kind)
    tables = {"train": rows[120:], "test": rows[:60]} | ({"valid": rows[60:120]} if has_valid else {})
    data = study(kind, tables)
    graph, split = everything(data)[0], split_study(data, SplitSettings())
    assert_disjoint(parts(split))
    tested = parts(split.with_borrowed_links())
    for part, links in {"train": graph.links, "valid": graph.valid, "test": graph.test}.items():
        assert tested.get(part) == (links and set(map(tuple, links.tuples.tolist())))
    with pytest.raises(CrossnetError, match="has its own split"):
        split_folds(data, SplitSettings(folds=2))


@pytest.mark.parametrize(("kind", "new"), NEW)
@pytest.mark.parametrize("folds", [None, 3])
def test_new_nodes_have_no_link_in_the_earlier_parts(kind, new, folds):
    data, tested = study(kind), []
    graph, links = everything(data)
    last = graph.links.pairs.shape[1] - 1
    for split in split_folds(data, SplitSettings(new=new, folds=folds, valid=0.25, test=0.25)):
        assert_disjoint(found := parts(split))
        for part, shown in (("valid", found["train"]), ("test", found["train"] | found["valid"])):
            seen = [{link[end] for link in shown} for end in range(last + 1)]
            if new == "nodes":
                anywhere = set.union(*seen)
                assert not any(anywhere.issuperset(link[: last + 1]) for link in found[part])
            for end in {"nodes": [], "rows": [0], "columns": [last], "both": [0, last]}[new]:
                assert seen[end].isdisjoint(link[end] for link in found[part])
        tested += found["test"]
    if folds and new != "both":
        assert set(tested) == links and (new == "nodes" or len(tested) == len(links))


class Newness(Scorer):
    """Knows only who lacks training links at each end, which must tell nothing about held-out links."""

    def __init__(self, evaluator):
        graph, train = evaluator.graph, evaluator.train
        ends = range(train.pairs.shape[1])
        lacking = np.array([~graph.linked(train, end if graph.directed else None) for end in ends])
        self.values = 2 * lacking + np.random.default_rng(0).random(lacking.shape)

    def scores(self, links, end=None):
        return sum(values[nodes] for values, nodes in zip(self.values, links.T, strict=False))

    def ranking(self, end, among):
        return lambda queries: torch.tensor(np.tile(self.values[end][among], (len(queries), 1)))


@pytest.mark.parametrize(("kind", "new"), NEW)
def test_knowing_which_nodes_are_new_earns_nothing(kind, new):
    split = split_study(study(kind, noise(kind, 5000, 500)), SplitSettings(new=new, test=0.4, valid=0))
    (evaluator,) = evaluators(split, "test", EvaluationSettings()).values()
    metrics = evaluator.metrics(Newness(evaluator))
    assert metrics.get("pooled_auc", metrics.get("auc", 0.5)) == pytest.approx(0.5, abs=0.08)
    if "mrr" in metrics:  # the candidates are 200 new nodes, or 300 others
        assert metrics["mrr"] < 0.05
        assert np.nanmax(evaluator.headline_ranks(Newness(evaluator))) > 150


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("undirected", {"new": "rows"}, "is undirected, so has no rows"),
        *((kind, {"by": "group"}, "needs a table of groups") for kind in ("directed", "triples", "table")),
        *((kind, {"by": "time"}, "need links with a time column") for kind in ("triples", "table")),
        ("table", {"by": "time", "folds": 2}, "split.folds ignores times"),
        ("table", {"test_from": 2000, "new": "rows"}, "split.new ignores times"),
        *((kind, {"folds": 200, "new": "nodes"}, "lower split.folds") for kind in ("directed", "triples")),
        ("table", {"folds": 200, "new": "rows"}, "lower split.folds"),
    ],
)
def test_splits_that_make_no_sense_are_refused(kind, settings, message):
    with pytest.raises(CrossnetError, match=message):
        split_folds(study(kind), SplitSettings(**settings))
