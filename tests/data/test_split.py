from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from crossnet.data.build import clean_links
from crossnet.data.split import SplitSettings, split_study
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError
from crossnet.readers.sets.demo import demo


def links(pairs, weight=None, time=None, directed=False):
    weight, time = (None if column is None else np.array(column) for column in (weight, time))
    return clean_links(np.array(pairs), weight, time, directed=directed, where="g", notes=[])


def graph(pairs, size, name="g", directed=False, **columns):
    nodes = np.arange(size).astype(str).astype(object)
    return Graph(name, nodes, links(pairs, directed=directed, **columns), directed)


def split(*graphs, **settings):
    return split_study(Study("test", {each.name: each for each in graphs}), SplitSettings(**settings))


def as_set(pairs):
    return set(map(tuple, pairs.tolist()))


def parts(each):
    held_out = [each.held_out[part] for part in ("valid", "test")]
    return [
        each.train.pairs,
        *(held.links.pairs for held in held_out),
        *(held.negatives for held in held_out),
    ]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_parts_and_negatives_are_disjoint_in_a_tiny_graph_that_lists_links_both_ways(seed, directed):
    pairs = np.random.default_rng(seed).permutation(list(combinations(range(7), 2)))[:10]
    tiny = graph([*pairs, *pairs[:, ::-1], pairs[0]], 7, directed=directed)
    each = parts(split(tiny, seed=seed, valid=0.4, test=0.4).graphs["g"])
    assert [len(part) for part in each] == [size * (1 + directed) for size in (2, 4, 4, 4, 4)]
    everything = np.concatenate(each)
    assert len(as_set(everything if directed else np.sort(everything, axis=1))) == len(everything)
    assert (everything[:, 0] != everything[:, 1]).all()
    assert as_set(np.concatenate(each[:3])) == as_set(tiny.links.pairs)


def test_a_complete_graph_has_no_negatives_to_give():
    with pytest.raises(CrossnetError, match="2 non-links are needed and 0 are left"):
        split(graph(list(combinations(range(7), 2)), 7))


def test_too_few_links_say_what_to_change():
    with pytest.raises(CrossnetError, match=r"too few links \(2\).*split\.valid"):
        split(graph([[0, 1], [1, 2]], 9))


def test_a_graphs_split_depends_on_the_seed_alone():
    study = demo(people=120)
    alone = split(study.graphs["grants"], seed=3).graphs["grants"]
    together, other = (split_study(study, SplitSettings(seed=seed)).graphs["grants"] for seed in (3, 4))
    assert all(map(np.array_equal, parts(alone), parts(together), strict=True))
    assert not any(map(np.array_equal, parts(alone), parts(other), strict=True))


def test_thinning_is_nested_and_leaves_the_held_out_links_alone():
    study = demo(people=240)
    whole, half, tenth = (
        split_study(study, SplitSettings(keep_anchors=share, keep_links={"papers": share}))
        for share in (1, 0.5, 0.1)
    )
    for pick in (lambda each: each.alignments[0].pairs, lambda each: each.graphs["papers"].train.pairs):
        assert as_set(pick(tenth)) < as_set(pick(half)) < as_set(pick(whole))
        assert len(pick(tenth)) == round(len(pick(whole)) / 10)
    assert all(
        map(np.array_equal, parts(whole.graphs["papers"])[1:], parts(tenth.graphs["papers"])[1:], strict=True)
    )
    assert all(map(np.array_equal, parts(whole.graphs["grants"]), parts(tenth.graphs["grants"]), strict=True))


def test_validation_does_not_depend_on_the_users_test_links():
    ring = replace(graph([[node, (node + 1) % 12] for node in range(12)], 12), own_split=True)
    tests = [[node, (node + 2) % 12] for node in range(12)], [[0, 5]]
    one, other = (split(replace(ring, test=links(test)), valid=0.5).graphs["g"] for test in tests)
    assert len(one.whole_train) == 12
    assert all(np.array_equal(parts(one)[index], parts(other)[index]) for index in (0, 1, 3))
    assert as_set(one.known("valid").pairs) == as_set(ring.links.pairs)


def test_borrowed_validation_links_go_back_and_no_test_is_carved_out():
    ring = replace(graph([[node, (node + 1) % 20] for node in range(20)], 20), own_split=True)
    result = split(ring)
    assert (len(result.graphs["g"].train), list(result.graphs["g"].held_out)) == (18, ["valid"])
    assert as_set(result.with_borrowed_links().graphs["g"].train.pairs) == as_set(ring.links.pairs)


def timed(name="g", years=(2000, 2000, 2001, 2002, 2003, 2003, 2002)):
    pairs = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [0, 1], [1, 2]]
    return graph(pairs, 12, name, weight=[1.0, 1, 1, 1, 1, 50, 50], time=np.array(years))


def test_all_graphs_are_cut_at_the_same_dates_and_later_weight_is_left_out():
    late = timed("late", (2001, 2002, 2003, 2003, 2003, 2001, 2003))
    result = split(timed(years=(2000.0, 2000, 2001, 2002, 2003, 2003, 2002)), late, valid=0.2, test=0.4)
    assert [part.tolist() for part in parts(result.graphs["g"])[:3]] == [
        [[0, 1], [1, 2], [2, 3]],
        [[3, 4]],
        [[4, 5]],
    ]
    assert result.graphs["g"].train.weight.tolist() == [1, 1, 1]
    assert [len(part) for part in parts(result.graphs["late"])[:3]] == [1, 1, 3]
    assert "split by time: test links are those first seen from 2003" in result.notes


@pytest.mark.parametrize(
    "dates", [{"valid_from": "2001-01-01", "test_from": "2002-06"}, {"valid_from": 2001.0}]
)
def test_dates_can_be_given(dates):
    years = np.array(["2000", "2000", "2001", "2002", "2003", "2003", "2002"], "datetime64[us]")
    each = split(timed(years=years), valid=0.2, test=0.1, **dates).graphs["g"]
    assert [len(part) for part in parts(each)[:3]] == [2, 2, 1]


def test_a_graph_without_times_beside_a_timed_one_needs_a_decision():
    graphs = timed(), graph([[0, 1], [1, 2], [2, 3], [4, 5]], 9, "static")
    with pytest.raises(CrossnetError, match=r"static.*split\.by=time"):
        split(*graphs)
    assert "not cut by time: static" in split(*graphs, by="time").notes
    assert split(*graphs, by="random").graphs["g"].graph.links.weight.tolist() == [51, 51, 1, 1, 1]


def test_one_date_is_no_order_and_two_are_too_few():
    assert split(timed(years=[2000.0] * 7)).graphs["g"].held_out["test"].by == "random"
    with pytest.raises(CrossnetError, match=r"split\.by=random"):
        split(timed(years=[2000.0] * 4 + [2001.0] * 3))


def test_a_timed_training_file_lends_its_latest_links_and_gets_all_its_weight_back():
    result = split(replace(timed(), own_split=True))
    assert result.graphs["g"].held_out["valid"].links.pairs.tolist() == [[4, 5]]
    assert result.with_borrowed_links().graphs["g"].train.weight.tolist() == [51, 51, 1, 1, 1]
