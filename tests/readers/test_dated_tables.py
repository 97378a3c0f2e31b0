"""Bipartite links with times."""

import re

import numpy as np
import pandas as pd
import pytest

from crossnet import CrossnetError, make_bipartite
from crossnet.data.split import SplitSettings, split_study
from crossnet.readers.bipartite.folder import read_bipartite


def rows(study, column=None):
    graph = study.graphs["links"]
    columns = [
        each for each in (graph.links.time, column and getattr(graph.links, column)) if each is not None
    ]
    return list(zip(*graph.nodes[graph.links.pairs].T, *columns, strict=True))


@pytest.mark.parametrize("heading", ["time", "Timestamp", "date"])
def test_a_link_has_a_row_for_each_of_its_times(heading):
    frame = pd.DataFrame({"left": list("aaab"), "right": "x", heading: ["2021-03-01", *["2020-01-31"] * 3]})
    early, late = np.datetime64("2020-01-31"), np.datetime64("2021-03-01")
    assert rows(make_bipartite(frame)) == [("a", "x", early), ("a", "x", late), ("b", "x", early)]
    assert rows(make_bipartite(frame, columns={"time": False})) == [("a", "x"), ("b", "x")]


def test_a_later_rating_changes_neither_training_nor_the_test():
    given = [("a", "x", 1, 1), ("b", "x", 2, 1), ("b", "y", 5, 1), ("a", "x", 3, 2), ("a", "x", 5, 3)]
    frame = pd.DataFrame([*given, ("a", "y", 4, 3)], columns=["left", "right", "value", "time"])
    study = make_bipartite(frame, values="ratings")
    each = split_study(study, SplitSettings(valid=0, test_from=3)).graphs["links"]
    assert each.train.label.tolist() == [2, 2, 5] and each.held_out["test"].links.label.tolist() == [4]


def test_strengths_are_averaged_at_one_time_and_add_up_over_time():
    frame = pd.DataFrame({"left": list("aaab"), "right": "x", "value": [1, 3, 5, 4], "time": [1, 1, 2, 2]})
    assert make_bipartite(frame).graphs["links"].known_links().weight.tolist() == [7, 4]
    assert make_bipartite(frame, columns={"time": False}).graphs["links"].links.weight.tolist() == [3, 4]


@pytest.mark.parametrize("side", ["time", "label", "Time"])
def test_a_side_may_be_called_time_or_label(side):
    frame = pd.DataFrame({"user": list("abb"), side: [0, 1, 2020]})
    assert rows(make_bipartite(frame, ["user", side])) == [("a", "0"), ("b", "1"), ("b", "2020")]


def test_a_side_called_label_may_have_times():
    frame = pd.DataFrame({"user": list("ab"), "label": [0, 1], "year": [2020, 2021]})
    assert rows(make_bipartite(frame, ["user", "label"])) == [("a", "0", 2020), ("b", "1", 2021)]


def test_either_advice_on_unix_times_without_a_header_can_be_followed(tmp_path):
    (path := tmp_path / "links.txt").write_text("1 7 1600000000\n2 7 1700000000\n")
    with pytest.raises(CrossnetError, match="looks like times") as caught:
        read_bipartite(path)
    as_times, as_values = (
        {
            role: False if at == "false" else int(at)
            for role, at in re.findall(r"columns\.(\w+)=(\w+)", advice)
        }
        for advice in str(caught.value).split(", or ")
    )
    expected = [("1", "7", 1.6e9), ("2", "7", 1.7e9)]
    timed, weighted = (read_bipartite(path, columns=each) for each in (as_times, as_values))
    assert rows(timed) == expected and timed.graphs["links"].links.weight is None
    assert rows(weighted, "weight") == expected and weighted.graphs["links"].links.time is None


def test_ratings_and_unix_times_without_a_header(tmp_path):
    (path := tmp_path / "u.txt").write_text("196\t242\t3\t881250949\n186\t302\t5\t891717742\n")
    expected = [("186", "302", 891717742, 5), ("196", "242", 881250949, 3)]
    assert rows(read_bipartite(path, values="ratings"), "label") == expected
