import numpy as np
import pytest

from crossnet.data.build import align_by_names, clean_links, make_alignment, scale_features
from crossnet.data.groups import co_membership
from crossnet.data.study import Graph, Links


def clean(pairs, weight=None, time=None, directed=False):
    notes = []
    weight, time = (None if column is None else np.array(column, float) for column in (weight, time))
    return clean_links(np.array(pairs), weight, time, directed=directed, where="g", notes=notes), notes


def test_loops_repeats_and_both_directions_are_merged_and_counted():
    links, notes = clean([[2, 1], [1, 2], [1, 2], [3, 3], [1, 0]])
    assert links.pairs.tolist() == [[0, 1], [1, 2]]
    assert links.weight is None
    assert notes == [
        "g: self-loops left out: 1",
        "g: repeated links merged: 1",
        "g: links listed in both directions, kept once: 1",
    ]


def test_directed_links_keep_their_direction():
    links, notes = clean([[1, 0], [0, 1]], [2, 3], directed=True)
    assert (links.pairs.tolist(), links.weight.tolist(), notes) == ([[0, 1], [1, 0]], [3, 2], [])


@pytest.mark.parametrize(
    ("pairs", "weight", "expected"),
    [
        ([[0, 1], [1, 0]], [2, 2], 2),
        ([[0, 1], [1, 0]], [2, 5], 5),
        ([[0, 1], [0, 1]], [2, 5], 7),
        ([[0, 1], [0, 1], [1, 2], [1, 3]], [2, -1, 0, -4], 2),
    ],
)
def test_weights(pairs, weight, expected):
    links, notes = clean(pairs, weight)
    assert (links.pairs.tolist(), links.weight.tolist()) == ([[0, 1]], [expected])
    assert notes


def test_a_timed_link_keeps_a_row_for_each_time():
    links, _ = clean([[0, 1], [1, 0], [0, 1]], [1, 2, 4], [2021, 2020, 2021])
    assert (links.time.tolist(), links.weight.tolist()) == ([2020, 2021], [2, 5])


def test_nothing_left_is_no_crash():
    assert clean([[1, 1]], [1], [2020])[0].pairs.shape == (0, 2)
    assert len(co_membership(np.array([0]), np.array([0]), where="g", notes=[])) == 0


def test_features_are_standardised_in_the_order_of_their_headings():
    raw = np.array([[0.1, 9, -2], [0.1, 0, 2], [np.nan] * 3])
    assert scale_features(raw, ["c", "B", "a"]).tolist() == [[-1, 1, 0], [1, -1, 0], [0, 0, 0]]


def test_anchors_are_sorted_and_unique():
    assert make_alignment("a", "b", np.array([[1, 0], [0, 2], [1, 0]])).pairs.tolist() == [[0, 2], [1, 0]]


def test_names_match_across_case_spacing_and_unicode_form():
    none, notes = Links(np.empty((0, 2), np.int64)), []
    names = np.array(["Zoë  Li", "Wei Wang", "wei wang", ""], object)
    a = Graph("a", np.array(["1", "2", "3", "Ada"], object), none, names=names)
    b = Graph("b", np.array(["ada", "Wei Wang", "ZOE\u0308 LI", "1"], object), none)
    assert align_by_names(a, b, notes).pairs.tolist() == [[0, 2], [3, 0]]
    assert notes == ["a--b: ambiguous names left out: 1"]
