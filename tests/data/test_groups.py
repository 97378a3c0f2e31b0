import numpy as np
import pytest

from crossnet.data.groups import co_membership
from crossnet.data.study import Links
from crossnet.errors import CrossnetError


def test_co_memberships_are_counted_and_keep_their_groups():
    groups, members = np.array([0, 0, 0, 1, 1, 1]), np.array([2, 0, 1, 1, 0, 0])
    rows = co_membership(groups, members, where="g", notes=[])
    assert sorted(np.column_stack([rows.group, rows.pairs]).tolist()) == [
        [0, 0, 1],
        [0, 0, 2],
        [0, 1, 2],
        [1, 0, 1],
    ]
    links = Links.union([rows])
    assert (links.pairs.tolist(), links.weight.tolist()) == ([[0, 1], [0, 2], [1, 2]], [2, 1, 1])


def test_a_co_membership_dates_from_the_later_member():
    time = np.array([2001.0, 2009, 2005])
    links = co_membership(np.array([0, 0, 0]), np.array([0, 1, 1]), time, where="g", notes=[])
    assert (links.time.tolist(), links.weight.tolist()) == ([2005], [1])


def test_huge_groups_are_left_out_and_too_many_pairs_refused(monkeypatch):
    notes = []
    groups, members = np.r_[np.zeros(50_000, int), 1, 1], np.r_[np.arange(50_000), 3, 4]
    assert co_membership(groups, members, where="g", notes=notes).pairs.tolist() == [[3, 4]]
    assert notes == ["g: groups of over 500 members left out: 1"]
    monkeypatch.setattr("crossnet.data.groups.MAX_CO_MEMBERSHIPS", 5)
    with pytest.raises(CrossnetError, match="6 co-memberships"):
        co_membership(np.zeros(4, int), np.arange(4), where="g", notes=[])


def test_a_group_that_grows_past_the_limit_keeps_the_links_that_it_had():
    members, time = np.arange(600)[::-1], np.repeat([2010.0, 2020], [40, 560])
    links = co_membership(np.zeros(600, int), members, time, where="g", notes=[])
    assert len(links) == 40 * 39 / 2 and set(links.time) == {2010} and links.pairs.min() == 560
