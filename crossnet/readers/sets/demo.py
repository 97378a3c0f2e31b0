"""A generated study that needs no download."""

import numpy as np

from crossnet.bounds import Count, Seed, Share
from crossnet.data.build import clean_links, make_alignment
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError

TEAM_SIZE = 12


def demo(people: Count = 1200, anchors: Share = 0.6, seed: Seed = 0) -> Study:
    """People in teams, who write many papers and a few grants together.

    Each graph holds most of the people, and `anchors` is the share of those in both who are known to be.
    """
    if people < 2 * TEAM_SIZE:
        raise CrossnetError(f"dataset.people: expected at least {2 * TEAM_SIZE}, got {people}")
    random = np.random.default_rng(seed)
    teams = random.permutation(people)[: people - people % TEAM_SIZE].reshape(-1, TEAM_SIZE)
    graphs, members = {}, {}
    for name, meetings_per_person in (("papers", 6), ("grants", 2)):
        count = meetings_per_person * people
        own_team = random.integers(len(teams), size=count)
        other_team = np.where(random.random(count) < 0.05, random.integers(len(teams), size=count), own_team)
        pairs = teams[np.column_stack([own_team, other_team]), random.integers(TEAM_SIZE, size=(count, 2))]
        pairs = np.sort(pairs[(random.random(people) < 0.9)[pairs].all(axis=1)], axis=1)
        members[name], pairs = np.unique(pairs, return_inverse=True)
        nodes = np.array([f"p{person:0{len(str(people))}}" for person in members[name]], dtype=object)
        graphs[name] = Graph(name, nodes, clean_links(pairs, np.ones(len(pairs)), where=name, notes=[]))
    in_both = np.column_stack(np.intersect1d(*members.values(), return_indices=True)[1:])  # type: ignore[call-overload]
    known = random.permutation(in_both)[: round(anchors * len(in_both))]
    return Study("demo (generated)", graphs, [make_alignment("papers", "grants", known)])
