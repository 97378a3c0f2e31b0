from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.data.links import is_among, row_keys
from crossnet.data.split import SplitSettings, split_study
from crossnet.data.training_folds import Windows, training_folds


def pairs_of(links):
    return set(map(tuple, links.pairs.tolist()))


def teams(seed, **columns):
    members = np.random.default_rng(seed).integers(60, size=400)
    return pd.DataFrame({"group": np.arange(100).repeat(4), "member": members, **columns})


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_held_out_whole(seed):
    study = crossnet.make_study(frame := teams(seed))
    each, place = (
        split_study(study, SplitSettings(seed)).graphs["graph"],
        list(study.graphs["graph"].nodes).index,
    )
    cliques = [
        set(combinations(sorted({place(str(it)) for it in members}), 2))
        for _, members in frame.groupby("group").member
    ]
    train, valid, test = map(pairs_of, (each.train, *(held.links for held in each.held_out.values())))
    assert train == set().union(*(clique for clique in cliques if clique <= train))
    assert not train & valid and not (train | valid) & test and train | valid | test == set().union(*cliques)
    assert len(np.unique(each.history.group)) == 80 and each.train.weight.sum() == len(each.history)


def test_training_examples_are_whole_groups_too():
    split = split_study(crossnet.make_study(teams(0)), SplitSettings(valid=0, test=0))
    history = split.graphs["graph"].history
    cliques = [pairs_of(history[history.group == group]) for group in np.unique(history.group)]
    for folds in training_folds(split, None, np.random.default_rng(0)):
        shown, hidden = pairs_of(folds["graph"].shown), pairs_of(folds["graph"].hidden)
        assert hidden and shown == set().union(*(clique for clique in cliques if clique <= shown))
        assert not shown & hidden and shown | hidden == pairs_of(history)


def test_training_examples_come_after_all_that_any_graph_shows():
    tables = {name: teams(seed, time=np.arange(100).repeat(4)) for seed, name in enumerate("ab")}
    split = split_study(crossnet.make_study(tables), SplitSettings(valid=0, test=0))
    histories = {name: each.history for name, each in split.graphs.items()}

    def first_times(name, links):
        return [histories[name].time[histories[name].keys == key].min() for key in links.keys]

    every = list(training_folds(split, Windows.of(split), np.random.default_rng(0)))
    assert len(every) > 2
    for folds in every:
        shown, hidden = (
            [first_times(name, getattr(folds[name], part)) for name in "ab"] for part in ("shown", "hidden")
        )
        assert max(map(max, shown)) < min(map(min, hidden))


def test_a_pair_is_held_out_with_its_reverse_under_any_relation():
    rows = np.random.default_rng(0).integers([30, 3, 30], size=(600, 3))
    study = crossnet.make_study(pd.DataFrame(rows, columns=["head", "relation", "tail"]))
    each = split_study(study, SplitSettings()).graphs["graph"]
    parts = [
        set(map(frozenset, pairs_of(it)))
        for it in (each.train, *(held.links for held in each.held_out.values()))
    ]
    assert sum(map(len, parts)) == len(set().union(*parts))


def test_a_given_split_stays_and_its_reversed_links_are_counted(ring):
    test = pd.DataFrame({"source": ["n1", "n0"], "target": ["n0", "n20"]})
    split = split_study(crossnet.make_study({"train": ring(), "test": test}, directed=True), SplitSettings())
    assert split.graphs["graph"].count("test") == 2
    assert "graph: test links whose ends training links the other way, so easy: 1" in split.notes


def test_a_split_by_group_needs_groups(ring):
    with pytest.raises(crossnet.CrossnetError, match="needs a table of groups"):
        split_study(crossnet.make_study(ring()), SplitSettings(by="group"))


@pytest.mark.parametrize("ends", [2, 3])
@pytest.mark.parametrize("sizes", [(0, 9), (9, 0), (60, 40)])
def test_membership_by_sorting_is_numpys(ends, sizes):
    keys, others = (row_keys(np.random.default_rng(it).integers(6, size=(it, ends))) for it in sizes)
    assert np.array_equal(is_among(keys, others), np.isin(keys, others))
