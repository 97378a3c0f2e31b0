"""Links between the members of groups, such as the authors of papers."""

import numpy as np

from crossnet.data.build import note, run_starts, sort_into_runs
from crossnet.data.links import Links, row_keys
from crossnet.errors import CrossnetError

MAX_GROUP_SIZE = 500
MAX_CO_MEMBERSHIPS = 50_000_000


def co_membership(
    groups: np.ndarray, members: np.ndarray, time: np.ndarray | None = None, *, where: str, notes: list[str]
) -> Links:
    """A link of weight 1 for each pair of members and each group that they share.

    With times, a member joins a group at its earliest time there, and a link dates from the later of its two
    members. A group gives no links once it has over MAX_GROUP_SIZE members, as its pairs would swamp all
    others. The links that it gave before stay, so that the future never changes the past.
    """
    keys = row_keys(np.column_stack([groups, members]).astype(np.int64))
    order, _ = sort_into_runs(keys, time)
    rows = order[run_starts(keys[order])]
    note(notes, where, "repeated memberships merged", len(keys) - len(rows))
    sizes = np.diff(run_starts(groups[rows]), append=len(rows))
    rule = f"groups of over {MAX_GROUP_SIZE} members left out" + " from then on" * (time is not None)
    note(notes, where, rule, np.count_nonzero(sizes > MAX_GROUP_SIZE))
    note(notes, where, "groups of one member, which give no link", np.count_nonzero(sizes == 1))
    rows = rows[_size_on_joining(groups[rows], None if time is None else time[rows]) <= MAX_GROUP_SIZE]

    later_members = np.searchsorted(groups[rows], groups[rows], "right") - np.arange(len(rows)) - 1
    if (count := later_members.sum()) > MAX_CO_MEMBERSHIPS:
        raise CrossnetError(
            f"{where}: the groups give {count:,} co-memberships, over the limit of "
            f"{MAX_CO_MEMBERSHIPS:,}; leave out the largest groups"
        )
    one = np.repeat(np.arange(len(rows)), later_members)
    other = one + 1 + np.arange(count) - (later_members.cumsum() - later_members)[one]
    one, other = rows[one], rows[other]
    links = Links(
        np.column_stack([members[one], members[other]]).astype(np.int64, copy=False),
        np.ones(count, np.float32),
        None if time is None else np.maximum(time[one], time[other]),
        group=groups[one].astype(np.int64),
    )
    return links[sort_into_runs(links.keys, links.time)[0]]


def _size_on_joining(groups: np.ndarray, time: np.ndarray | None) -> np.ndarray:
    """(m,) sorted groups → (m,) how many had joined each member's group by that member's time."""
    moment = np.zeros(len(groups), np.int64) if time is None else np.unique(time, return_inverse=True)[1]
    keys = row_keys(np.column_stack([groups, moment]).astype(np.int64))
    return np.searchsorted(np.sort(keys), keys, "right") - np.searchsorted(groups, groups)
